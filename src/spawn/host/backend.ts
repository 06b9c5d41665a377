import type { Finding } from "../../machine/inputs.js";
import { VERSION } from "../../version.js";
import type { AdmittedPlan, Backend, LaunchContext, Probe, Sandbox } from "../backend.js";
import { cgroupsLacked } from "../limits/limited.js";
import { buildInSubreaper } from "../subreaper/start.js";

/** Runs a waived plan as the caller. It bounds the command's life, and nothing else. */
export class HostBackend implements Backend {
  readonly spec: string = JSON.stringify({ kind: "host" });
  readonly helpers: readonly string[] = [];
  readonly lacks: Backend["lacks"] = cgroupsLacked;

  fingerprint(): string {
    return VERSION;
  }

  async probe(): Promise<Finding<Probe>> {
    if (process.platform === "linux") return { found: { name: "host", version: VERSION } };
    return {
      obstacle: {
        cause: `Commands cannot be started on ${process.platform}.`,
        remedy: "Run Sallyport on Linux.",
      },
    };
  }

  async build(plan: AdmittedPlan, context: LaunchContext): Promise<Sandbox> {
    if (!plan.waived) throw new Error("its plan needs confinement");
    return buildInSubreaper(plan, null, context);
  }

  async clearCache(): Promise<void> {}

  async close(): Promise<void> {}
}
