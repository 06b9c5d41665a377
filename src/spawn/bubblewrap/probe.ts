import { existsSync, readlinkSync, statSync } from "node:fs";
import { release } from "node:os";
import { text } from "node:stream/consumers";
import { messageOf } from "../../errors.js";
import type { Finding } from "../../machine/inputs.js";
import { VERSION } from "../../version.js";
import type { Probe } from "../backend.js";
import { bootId, readOrEmpty } from "../linux/processes.js";
import { withStreams } from "../streams.js";
import { systemMounts } from "../system-view.js";
import { Watchdog } from "../watchdog.js";
import type { SandboxSpec } from "./arguments.js";
import { diagnose } from "./diagnose.js";
import type { Helpers } from "./helpers.js";
import { startSandbox } from "./start.js";

const PROBE_TIMEOUT_MS: number = 20_000;
const SCRIPT: string = 'cat /proc/self/status; "$0" --version';
const CONFINED: readonly RegExp[] = [
  /^CapEff:\s+0+$/m,
  /^NoNewPrivs:\s+1$/m,
  /^Seccomp:\s+2$/m,
  /^Pid:\s+\d$/m,
];

/** Builds a real sandbox, the way a launch does, and has the kernel describe it from inside. */
export async function probeBubblewrap(helpers: Helpers): Promise<Finding<Probe>> {
  try {
    if (!existsSync("/proc/thread-self/children")) throw new Error("the kernel lacks CONFIG_PROC_CHILDREN");
    const { stdout, stderr } = await runConfined(helpers);
    if (!CONFINED.every((pattern) => pattern.test(stdout))) return { obstacle: diagnose(stderr) };
    return { found: { name: "bubblewrap", version: /^bubblewrap (\S+)$/m.exec(stdout)?.[1] ?? "unknown" } };
  } catch (error) {
    return {
      obstacle: {
        cause: `No sandbox is available: ${messageOf(error)}.`,
        remedy:
          "Sallyport needs Linux 5.4 or later on x64 or arm64, glibc 2.34 or later, and koffi's binary package.",
      },
    };
  }
}

/** All that a probe's answer depends on: the kernel, the binaries, and how this process is itself confined. */
export function fingerprintOf(helpers: Helpers): string {
  const binaries = Object.values(helpers).map((path) => {
    const stats = statSync(path, { throwIfNoEntry: false });
    return [path, stats?.ino, stats?.size, stats?.ctimeMs];
  });
  return JSON.stringify([
    [VERSION, release(), bootId()],
    binaries,
    [
      readlinkSync("/proc/self/ns/mnt"),
      readOrEmpty("/proc/self/uid_map"),
      readOrEmpty("/proc/self/attr/current"),
    ],
    readOrEmpty("/proc/self/status").match(/^(Uid|CapEff|NoNewPrivs|Seccomp\w*):.*$/gm),
  ]);
}

async function runConfined(helpers: Helpers): Promise<{ stdout: string; stderr: string }> {
  const watchdog = new Watchdog(helpers.sh, null);
  const deadline = setTimeout(() => void watchdog.close(), PROBE_TIMEOUT_MS);
  try {
    const spec: SandboxSpec = {
      invocation: { argv: ["sh", "-c", SCRIPT, helpers.bwrap] },
      executable: { path: helpers.sh, realPath: helpers.sh, launchAs: helpers.sh },
      cwd: "/",
      environment: {},
      view: { mounts: systemMounts(), watched: [] },
    };
    const sandbox = await withStreams({ stdin: "none" }, (streams) =>
      startSandbox(spec, helpers, { group: watchdog.group, streams }),
    );
    const [stdout, stderr] = await Promise.all([text(sandbox.stdout), text(sandbox.stderr), sandbox.ended]);
    return { stdout, stderr };
  } finally {
    clearTimeout(deadline);
    await watchdog.close();
  }
}
