import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { type Admission, redeemAdmission } from "../../machine/admission.js";
import type { Capability } from "../../machine/capabilities.js";
import type { Finding, Obstacle } from "../../machine/inputs.js";
import type { Backend, InstanceFolders, LaunchContext, Launched, Probe, Tree } from "../backend.js";
import { openCache, removeCache } from "../caches.js";
import { cgroupsLacked, withinLimits } from "../limits/limited.js";
import type { LaunchSpec } from "../remote/messages.js";
import { withStreams } from "../streams.js";
import { withCleanup } from "../tree.js";
import { Watchdog } from "../watchdog.js";
import { diagnose } from "./diagnose.js";
import { findHelpers, type Helpers } from "./helpers.js";
import { provenGeneration } from "./holder.js";
import { Instance } from "./instance.js";
import { fingerprintOf, probeBubblewrap } from "./probe.js";
import { testIsolation } from "./self-test.js";
import { type SandboxOptions, startSandbox } from "./start.js";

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
  #watchdog: Watchdog | null = null;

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
    return testIsolation(this.#instance(randomUUID()), this.#settings.helpers);
  }

  async launch(admission: Admission, context: LaunchContext): Promise<Launched> {
    const plan = redeemAdmission(admission);
    return withStreams(plan, (streams) => this.start(plan, { streams }, context));
  }

  /** For the broker, whose client has redeemed the admission. */
  start(
    plan: LaunchSpec,
    lent: Pick<SandboxOptions, "streams" | "runner">,
    context: LaunchContext,
  ): Promise<Tree> {
    const { helpers, state } = this.#settings;
    const cache = plan.cache === null ? undefined : openCache(state, plan.cache);
    return withinLimits(plan.limits, { sh: helpers.sh, ownProcesses: MONITOR_AND_INIT }, (cgroupPrefix) => {
      const sandboxOptions = (): SandboxOptions => ({
        ...lent,
        cache,
        cgroupPrefix,
        group: this.#group(context),
      });
      if (plan.instance === null && plan.network === null)
        return startSandbox(plan, helpers, sandboxOptions());
      return this.#inInstance(plan, context, async (kept, holder) => {
        if (plan.network === null) return kept.enter(plan, holder, sandboxOptions());
        const { withNetwork } = await import("../network/connected.js");
        return withNetwork(plan.network, kept.inside(holder, this.#group(context)), context, (variables) =>
          kept.enter(
            { ...plan, environment: { ...plan.environment, ...variables } },
            holder,
            sandboxOptions(),
          ),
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
    return this.#instance(instanceId).folders;
  }

  release(instanceId: string, holder: string | null): Promise<void> {
    return this.#instance(instanceId).release(holder);
  }

  diagnose(stderr: string): Obstacle {
    return diagnose(stderr);
  }

  async close(): Promise<void> {
    await this.#watchdog?.close();
  }

  #group({ lease }: LaunchContext): number {
    if (!this.#watchdog?.alive) this.#watchdog = new Watchdog(this.#settings.helpers.sh, lease);
    return this.#watchdog.group;
  }

  /** A proxy must listen before its command starts, so with a network even a lone entry has an instance. */
  async #inInstance(
    { mode, instance, generation, view }: LaunchSpec,
    context: LaunchContext,
    enter: (kept: Instance, holder: string) => Promise<Tree>,
  ): Promise<Tree> {
    const kept = this.#instance(instance?.id ?? randomUUID());
    const options = { generation, idleTimeoutMs: instance?.idleTimeoutMs ?? 0, view };
    if (instance === null) {
      let note: string | null = null;
      const remember = async (holder: string): Promise<void> => {
        note = holder;
      };
      return withCleanup(
        () => kept.release(note),
        () => kept.open(options, remember, (holder) => enter(kept, holder)),
      );
    }
    if (mode === "fresh-instance")
      return kept.open(options, context.recordHolder, (holder) => enter(kept, holder));
    if (context.holder === null || this.prove(context.holder) !== generation)
      throw new Error("its instance has gone");
    return enter(kept, context.holder);
  }

  #instance(instanceId: string): Instance {
    return new Instance(join(this.#settings.state, "instances", instanceId), this.#settings.helpers);
  }
}
