import { type Admission, redeemAdmission } from "../../machine/admission.js";
import type { Capability } from "../../machine/capabilities.js";
import type { Finding, Obstacle } from "../../machine/inputs.js";
import { VERSION } from "../../version.js";
import type { Backend, LaunchContext, Launched, Probe } from "../backend.js";
import { cgroupsLacked } from "../limits/limited.js";
import { LoneBackend } from "../lone-backend.js";
import { launchSpecOf } from "../remote/messages.js";
import { withStreams } from "../streams.js";
import { startSubreaper } from "../subreaper/start.js";

/** Runs a waived plan as the caller. It bounds the command's life, and nothing else. */
export class HostBackend extends LoneBackend implements Backend {
  readonly spec: string = JSON.stringify({ kind: "host" });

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

  async launch(admission: Admission, context: LaunchContext): Promise<Launched> {
    const plan = redeemAdmission(admission);
    if (!plan.waived) throw new Error("its plan needs confinement");
    return withStreams(plan, (streams) =>
      startSubreaper({ spec: launchSpecOf(plan), entryFolder: null }, streams, context),
    );
  }

  diagnose(): Obstacle {
    return { cause: "The command could not be started.", remedy: "Run `sallyport doctor`." };
  }

  async clearCache(): Promise<void> {}

  lacks(): Capability[] {
    return cgroupsLacked();
  }
}
