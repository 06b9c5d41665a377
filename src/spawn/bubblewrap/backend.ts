import { type Admission, redeemAdmission } from "../../machine/admission.js";
import type { BackendEvidence, Finding, Obstacle } from "../../machine/inputs.js";
import type { Backend, Launched } from "../backend.js";
import type { Lease } from "../linux/lease.js";
import { Warden } from "../linux/warden.js";
import { diagnose } from "./diagnose.js";
import { findHelpers, type Helpers } from "./helpers.js";
import { fingerprintOf, probeBubblewrap } from "./probe.js";
import { startSandbox } from "./start.js";

/** `path` is the host's PATH; nothing is taken from the `writable` folders on it. */
export function findBubblewrap(path: readonly string[], writable: readonly string[]): Finding<Backend> {
  if (process.platform !== "linux" || !["x64", "arm64"].includes(process.arch)) {
    return {
      obstacle: {
        cause: `No sandbox is available on ${process.platform} ${process.arch}.`,
        remedy: "Run Sallyport on Linux, on x64 or arm64.",
      },
    };
  }
  const helpers = findHelpers(path, writable);
  return "found" in helpers ? { found: new Bubblewrap(helpers.found) } : helpers;
}

class Bubblewrap implements Backend {
  readonly helpers: readonly string[];
  readonly #programs: Helpers;
  #warden: Warden | null = null;

  constructor(programs: Helpers) {
    this.#programs = programs;
    this.helpers = Object.values(programs);
  }

  fingerprint(): string {
    return fingerprintOf(this.#programs);
  }

  probe(): Promise<Finding<BackendEvidence>> {
    return probeBubblewrap(this.#programs);
  }

  launch(admission: Admission, lease: Lease): Launched {
    const plan = redeemAdmission(admission);
    if (!this.#warden?.alive) this.#warden = new Warden(this.#programs.sh, lease.descriptor);
    return startSandbox(plan, this.#programs, this.#warden.group);
  }

  diagnose(stderr: string): Obstacle {
    return diagnose(stderr);
  }

  async close(): Promise<void> {
    await this.#warden?.close();
  }
}
