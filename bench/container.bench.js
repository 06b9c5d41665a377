// The container backend beside the same `podman run`. It needs root, Podman and a static busybox.
import { execFile, execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { openGate } from "../dist/index.js";
import { measure, scratchFolders, target } from "./support/harness.js";

const IMAGE = "localhost/sallyport-bench";
const folders = scratchFolders();
const root = dirname(folders.state);
importImage();

const policy = {
  default: "allow",
  sandbox: { backend: "container" },
  container: { image: IMAGE, engine: "podman" },
};
const gate = await openGate({ ...folders, policy });
try {
  const words = await sameRun();
  const ms = await measure(
    [
      { name: "gate.run", run: enter },
      { name: "podman run", run: () => podman(words) },
    ],
    { rounds: 40, warmUpRounds: 2 },
  );
  target("gate.run / podman run", ms["gate.run"] / ms["podman run"], { atMost: 1.25 });
} finally {
  await gate.close();
}

async function enter() {
  const result = await gate.run({ argv: ["true"] });
  if (result.exitCode !== 0) throw new Error(`It did not run: ${JSON.stringify(result)}`);
}

function podman(words) {
  const running = promisify(execFile)("podman", words);
  running.child.stdin.end();
  return running;
}

/** The options and mounts of a real entry, with `true` itself in place of our init. */
async function sameRun() {
  const { id, stdin, result } = await gate.start({ argv: ["cat"], stdin: true });
  const stage = join(folders.state, "containers", id);
  const words = readFileSync(`/proc/self/task/${process.pid}/children`, "utf8")
    .match(/\d+/g)
    .map((pid) => readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").slice(1))
    .find((argv) => argv.includes(`--name=sallyport-${id}`));
  cpSync(stage, join(root, "stage"), { recursive: true });
  stdin.end();
  await result;
  const entrypoint = words.findIndex((word) => word.startsWith("--entrypoint="));
  const options = words.slice(0, entrypoint).map((word) => word.replace(stage, join(root, "stage")));
  return [...options, "--entrypoint=/bin/true", words[entrypoint + 1]];
}

/** Into a storage root that goes with the scratch folders. */
function importImage() {
  process.env.CONTAINERS_STORAGE_CONF = join(root, "storage.conf");
  writeFileSync(
    process.env.CONTAINERS_STORAGE_CONF,
    `[storage]\ndriver = "overlay"\ngraphroot = "${root}/graph"\nrunroot = "${root}/run"\n` +
      '[storage.options.overlay]\nskip_mount_home = "true"\n',
  );
  const bin = join(root, "image/bin");
  mkdirSync(bin, { recursive: true });
  cpSync("/bin/busybox", join(bin, "busybox"), { dereference: true });
  for (const name of ["sh", "cat", "stat", "sleep", "rm", "readlink", "true"])
    symlinkSync("busybox", join(bin, name));
  execFileSync("tar", ["-C", dirname(bin), "-cf", join(root, "image.tar"), "."]);
  execFileSync("podman", ["import", "--quiet", join(root, "image.tar"), IMAGE]);
}
