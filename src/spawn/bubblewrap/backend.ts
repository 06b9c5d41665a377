import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { type Admission, redeemAdmission } from "../../machine/admission.js";
import type { Capability } from "../../machine/capabilities.js";
import type { Finding, Obstacle } from "../../machine/inputs.js";
import type { Backend, InstanceFolders, LaunchContext, Launched, Probe, Tree } from "../backend.js";
import { openCache, removeCache } from "../caches.js";
import { cgroupsLacked, withinLimits } from "../limits/limited.js";
import { Warden } from "../linux/warden.js";
import type { Brief } from "../remote/messages.js";
import { withStreams } from "../streams.js";
import { holding } from "../tree.js";
import { diagnose } from "./diagnose.js";
import { findHelpers, type Helpers } from "./helpers.js";
import { provenGeneration } from "./holder.js";
import { Pod } from "./pod.js";
import { fingerprintOf, probeBubblewrap } from "./probe.js";
import { testIsolation } from "./self-test.js";
import { type Berth, startSandbox } from "./start.js";

const MONITOR_AND_INIT: number = 2;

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

  probe(): Promise<Finding<Probe>> {
    return probeBubblewrap(this.#settings.helpers);
  }

  testIsolation(): Promise<Finding<"passed">> {
    return testIsolation(this.#pod(randomUUID()), this.#settings.helpers);
  }

  async launch(admission: Admission, context: LaunchContext): Promise<Launched> {
    const plan = redeemAdmission(admission);
    return withStreams(plan, (streams) => this.start(plan, { streams }, context));
  }

  /** For the broker, whose client has redeemed the admission. */
  start(plan: Brief, lent: Pick<Berth, "streams" | "runner">, context: LaunchContext): Promise<Tree> {
    const { helpers, state } = this.#settings;
    const cache = plan.cache === null ? undefined : openCache(state, plan.cache);
    return withinLimits(plan.limits, { sh: helpers.sh, ownProcesses: MONITOR_AND_INIT }, (enrol) => {
      const berth = (): Berth => ({ ...lent, cache, enrol, group: this.#group(context) });
      if (plan.instance === null && plan.network === null) return startSandbox(plan, helpers, berth());
      return this.#inPod(plan, context, async (pod, holder) => {
        if (plan.network === null) return pod.enter(plan, holder, berth());
        const { withNetwork } = await import("../network/connected.js");
        return withNetwork(plan.network, pod.inside(holder, this.#group(context)), context, (variables) =>
          pod.enter({ ...plan, environment: { ...plan.environment, ...variables } }, holder, berth()),
        );
      });
    });
  }

  lacks(): Capability[] {
    return cgroupsLacked();
  }

  clearCache(cache: string): Promise<void> {
    return removeCache(this.#settings.state, cache, this.#settings.helpers);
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

  #group({ lease }: LaunchContext): number {
    if (!this.#warden?.alive) this.#warden = new Warden(this.#settings.helpers.sh, lease);
    return this.#warden.group;
  }

  /** A proxy must listen before its command starts, so with a network even a lone entry has a pod. */
  async #inPod(
    { mode, instance, generation, view }: Brief,
    context: LaunchContext,
    enter: (pod: Pod, holder: string) => Promise<Tree>,
  ): Promise<Tree> {
    const pod = this.#pod(instance?.id ?? randomUUID());
    const options = { generation, idleTimeoutMs: instance?.idleTimeoutMs ?? 0, view };
    if (instance === null) {
      let note: string | null = null;
      const remember = async (holder: string): Promise<void> => {
        note = holder;
      };
      return holding(
        () => pod.release(note),
        () => pod.open(options, remember, (holder) => enter(pod, holder)),
      );
    }
    if (mode === "fresh-instance")
      return pod.open(options, context.recordHolder, (holder) => enter(pod, holder));
    if (context.holder === null || this.prove(context.holder) !== generation)
      throw new Error("its instance has gone");
    return enter(pod, context.holder);
  }

  #pod(instanceId: string): Pod {
    return new Pod(join(this.#settings.state, "instances", instanceId), this.#settings.helpers);
  }
}
