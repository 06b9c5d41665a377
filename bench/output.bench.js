// 1 GiB from a command's stdout to a reader in the host: through a handle, and through a plain pipe.
import { spawn } from "node:child_process";
import { openGate } from "../dist/index.js";
import { succeeded } from "./support/child.js";
import { measure, scratchFolders, target } from "./support/harness.js";

const BYTES = 2 ** 30;
const argv = ["dd", "if=/dev/zero", "bs=64K", `count=${BYTES / 2 ** 16}`, "status=none"];

const gate = await openGate(scratchFolders());
try {
  await gate.run({ argv: ["true"] });
  // First, so that no earlier round has already grown the heap.
  const grownMiB = await growthDuring(throughGate);
  const ms = await measure(
    [
      { name: "gate.start", run: throughGate },
      { name: "spawn", run: throughPipe },
    ],
    { rounds: 9, warmUpRounds: 1 },
  );
  target("speed of gate.start / spawn", ms.spawn / ms["gate.start"], { atLeast: 0.8 });
  target("growth of the host, MiB", grownMiB, { atMost: 64 });
} finally {
  await gate.close();
}

async function throughGate() {
  const handle = await gate.start({ argv });
  handle.stderr.resume();
  const [result] = await Promise.all([handle.result, readAll(handle.stdout)]);
  if (result.exitCode !== 0) throw new Error(`gate.start failed: ${result.message ?? result.stderr}`);
}

async function throughPipe() {
  const child = spawn(argv[0], argv.slice(1), { stdio: ["ignore", "pipe", "pipe"] });
  await Promise.all([readAll(child.stdout), succeeded(child)]);
}

function readAll(stream) {
  let bytes = 0;
  stream.on("data", (chunk) => {
    bytes += chunk.length;
  });
  return new Promise((resolve, reject) =>
    stream.on("end", () => (bytes === BYTES ? resolve() : reject(new Error(`Only ${bytes} bytes came.`)))),
  );
}

/** From the resident size before to the kernel's own record of the peak. */
async function growthDuring(run) {
  const beforeBytes = process.memoryUsage.rss();
  await run();
  return (process.resourceUsage().maxRSS * 1024 - beforeBytes) / 2 ** 20;
}
