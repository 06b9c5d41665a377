// What a launch costs under Landlock, beside bubblewrap and sandbox-runtime. It has no target.
import { spawn } from "node:child_process";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import { openGate } from "../dist/index.js";
import { succeeded } from "./support/child.js";
import { measure, scratchFolders } from "./support/harness.js";

// sandbox-runtime makes mount points in the current folder, which must not change a gate's view.
process.chdir(scratchFolders().workspace);
await SandboxManager.initialize({
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: [process.cwd()], denyWrite: [] },
});
const gates = [await contender("landlock"), await contender("bubblewrap")];
try {
  const ms = await measure(
    [
      ...gates,
      {
        name: "sandbox-runtime",
        prepare: () => SandboxManager.cleanupAfterCommand(),
        run: runInSandboxRuntime,
      },
    ],
    { rounds: 100 },
  );
  for (const other of ["sandbox-runtime", "bubblewrap"])
    console.log(`landlock / ${other} = ${(ms.landlock / ms[other]).toFixed(2)}`);
} finally {
  await SandboxManager.reset();
  for (const { gate } of gates) await gate.close();
}

async function contender(backend) {
  const gate = await openGate({ ...scratchFolders(), policy: { default: "allow", sandbox: { backend } } });
  const run = async () => {
    const result = await gate.run({ argv: ["true"] });
    if (result.exitCode !== 0) throw new Error(`gate.run failed: ${JSON.stringify(result)}`);
  };
  return { name: backend, gate, run };
}

async function runInSandboxRuntime() {
  const wrapped = await SandboxManager.wrapWithSandbox("true");
  await succeeded(spawn(wrapped, { shell: true, stdio: ["ignore", "pipe", "pipe"] }));
}
