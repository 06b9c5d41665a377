import { join } from "node:path";
import { type Admission, redeemAdmission } from "../../machine/admission.js";
import type { Capability } from "../../machine/capabilities.js";
import type { Finding, Obstacle } from "../../machine/inputs.js";
import type { Plan } from "../../machine/plan.js";
import { isBatchFile } from "../../machine/qualify-windows.js";
import { VERSION } from "../../version.js";
import type { Backend, Launched, Probe } from "../backend.js";
import { LoneBackend } from "../lone-backend.js";
import { delegateTo } from "../tree.js";
import { batchLineOf, commandLineOf } from "./command-line.js";
import type { Creation } from "./create-process.js";
import { JobTree } from "./job-tree.js";
import { withPipes } from "./pipes.js";
import { systemFolder, win32 } from "./win32.js";

/** Runs a waived plan as the caller. It bounds the command's life, and not what the command can reach. */
export class WindowsHost extends LoneBackend implements Backend {
  readonly spec: string = JSON.stringify({ kind: "windows" });

  fingerprint(): string {
    return VERSION;
  }

  async probe(): Promise<Finding<Probe>> {
    if (process.arch === "x64" || process.arch === "arm64")
      return { found: { name: "host", version: VERSION } };
    return {
      obstacle: { cause: `Commands cannot be started on ${process.arch}.`, remedy: "Use a 64-bit Node.js." },
    };
  }

  lacks(): Capability[] {
    return ["pty", "memory", "processes", "cpu_time", "file_size", "open_files"];
  }

  async launch(admission: Admission): Promise<Launched> {
    const plan = redeemAdmission(admission);
    if (!plan.waived) throw new Error("its plan needs confinement");
    const { cwd, environment } = plan;
    return launchInJob({ ...programOf(plan), cwd, environment }, plan.stdin !== "none");
  }

  diagnose(): Obstacle {
    return { cause: "The command could not be started.", remedy: "Run `sallyport doctor`." };
  }

  async clearCache(): Promise<void> {}
}

export async function launchInJob(
  creation: Omit<Creation, "job" | "streams">,
  hasStdin: boolean,
): Promise<Launched> {
  const api = win32();
  const { started, ...pipes } = await withPipes(
    api,
    hasStdin,
    (streams) => new JobTree(api, { ...creation, streams }),
  );
  return { ...delegateTo(started), ...pipes, resize: () => {} };
}

/** The system's own cmd, whatever `ComSpec` says. */
function programOf({ invocation, executable }: Plan): Pick<Creation, "application" | "commandLine"> {
  if (!("argv" in invocation)) throw new Error("bash text does not run on Windows");
  const args = invocation.argv.slice(1);
  if (!isBatchFile(executable))
    return { application: executable.path, commandLine: commandLineOf([executable.path, ...args]) };
  const cmd = join(systemFolder(win32()), "cmd.exe");
  return { application: cmd, commandLine: batchLineOf(cmd, executable.path, args) };
}
