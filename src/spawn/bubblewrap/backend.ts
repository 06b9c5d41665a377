import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { type Admission, redeemAdmission } from "../../machine/admission.js";
import type { BackendEvidence, Finding, Obstacle } from "../../machine/inputs.js";
import type { Backend, Custody, InstanceFolders, Launched, Tree } from "../backend.js";
import { Warden } from "../linux/warden.js";
import type { Brief } from "../remote/messages.js";
import { withStreams } from "../streams.js";
import { diagnose } from "./diagnose.js";
import { findHelpers, type Helpers } from "./helpers.js";
import { provenGeneration } from "./holder.js";
import { Pod } from "./pod.js";
import { fingerprintOf, probeBubblewrap } from "./probe.js";
import { testIsolation } from "./self-test.js";
import { type Berth, startSandbox } from "./start.js";

/** `path` is the host's PATH; nothing is taken from the `writable` folders on it. */
export function findBubblewrap(
  path: readonly string[],
  writable: readonly string[],
  state: string,
): Finding<Bubblewrap> {
  if (process.platform !== "linux" || !["x64", "arm64"].includes(process.arch)) {
    return {
      obstacle: {
        cause: `No sandbox is available on ${process.platform} ${process.arch}.`,
        remedy: "Run Sallyport on Linux, on x64 or arm64.",
      },
    };
  }
  const helpers = findHelpers(path, writable);
  return "found" in helpers ? { found: new Bubblewrap({ helpers: helpers.found, state }) } : helpers;
}

export interface Settings {
  readonly helpers: Helpers;
  /** The folder under which instances are kept. */
  readonly state: string;
}

export class Bubblewrap implements Backend {
  readonly spec: string;
  readonly helpers: readonly string[];
  readonly #settings: Settings;
  #warden: Warden | null = null;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.spec = JSON.stringify({ kind: "bubblewrap", ...settings });
    this.helpers = Object.values(settings.helpers);
  }

  fingerprint(): string {
    return fingerprintOf(this.#settings.helpers);
  }

  probe(): Promise<Finding<BackendEvidence>> {
    return probeBubblewrap(this.#settings.helpers);
  }

  testIsolation(): Promise<Finding<"passed">> {
    return testIsolation(this.#pod(randomUUID()), this.#settings.helpers);
  }

  async launch(admission: Admission, custody: Custody): Promise<Launched> {
    const plan = redeemAdmission(admission);
    return withStreams(plan, (streams) => this.start(plan, { streams }, custody));
  }

  /** For the broker, whose client has redeemed the admission. */
  async start(
    plan: Brief,
    lent: Omit<Berth, "group">,
    { lease, holder, recordHolder }: Custody,
  ): Promise<Tree> {
    const { helpers } = this.#settings;
    const berth = (): Berth => {
      if (!this.#warden?.alive) this.#warden = new Warden(helpers.sh, lease);
      return { ...lent, group: this.#warden.group };
    };
    if (plan.instance === null) return startSandbox(plan, helpers, berth());

    const pod = this.#pod(plan.instance.id);
    if (plan.mode === "fresh-instance") {
      const { generation, instance, view } = plan;
      return pod.open({ generation, idleTimeoutMs: instance.idleTimeoutMs, view }, recordHolder, (made) =>
        pod.enter(plan, made, berth()),
      );
    }
    if (holder === null || this.prove(holder) !== plan.generation) throw new Error("its instance has gone");
    return pod.enter(plan, holder, berth());
  }

  prove(holder: string): number | null {
    return provenGeneration(holder);
  }

  foldersOf(instanceId: string): InstanceFolders {
    return this.#pod(instanceId).folders;
  }

  release(instanceId: string, holder: string | null): Promise<void> {
    return this.#pod(instanceId).release(holder);
  }

  diagnose(stderr: string): Obstacle {
    return diagnose(stderr);
  }

  async close(): Promise<void> {
    await this.#warden?.close();
  }

  #pod(instanceId: string): Pod {
    return new Pod(join(this.#settings.state, "instances", instanceId), this.#settings.helpers);
  }
}
