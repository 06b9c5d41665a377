import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { Finding } from "../../machine/inputs.js";
import type {
  AdmittedPlan,
  Backend,
  Instances,
  LaunchContext,
  Probe,
  Sandbox,
  WaitingTree,
} from "../backend.js";
import { openCache, removeCache } from "../caches.js";
import { cgroupsLacked, withinLimits } from "../limits/limited.js";
import type { LaunchSpec } from "../remote/messages.js";
import { withStreams } from "../streams.js";
import { withCleanup } from "../tree.js";
import { diagnose } from "./diagnose.js";
import { findHelpers, type Helpers } from "./helpers.js";
import { provenGeneration } from "./holder.js";
import { Instance } from "./instance.js";
import { fingerprintOf, probeBubblewrap, testBubblewrapIsolation } from "./probe.js";
import { type SandboxOptions, spawnSandbox } from "./start.js";
import { type GroupWatchdog, groupWatchdog } from "./watchdog.js";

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
  readonly lacks: Backend["lacks"] = cgroupsLacked;
  readonly diagnose: typeof diagnose = diagnose;
  readonly instances: Instances = {
    testIsolation: () => testBubblewrapIsolation(this.#instance(randomUUID()), this.#settings.helpers),
    prove: provenGeneration,
    folders: (id) => this.#instance(id).folders,
    release: (id, holder) => this.#instance(id).release(holder),
  };
  readonly #settings: Settings;
  readonly #watchdog: GroupWatchdog;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.spec = JSON.stringify({ kind: "bubblewrap", ...settings });
    this.helpers = Object.values(settings.helpers);
    this.#watchdog = groupWatchdog(settings.helpers.sh);
  }

  fingerprint(): string {
    return fingerprintOf(this.#settings.helpers);
  }

  probe(): Promise<Finding<Probe>> {
    return probeBubblewrap(this.#settings.helpers);
  }

  build(plan: AdmittedPlan, context: LaunchContext): Promise<Sandbox> {
    return withStreams(plan, (streams) => this.buildTree(plan, { streams }, context));
  }

  /** The broker calls this directly: the admission was redeemed in its client. */
  buildTree(
    spec: LaunchSpec,
    given: Pick<SandboxOptions, "streams" | "runner">,
    context: LaunchContext,
  ): Promise<WaitingTree> {
    const { helpers, state } = this.#settings;
    const cache = spec.cache === null ? undefined : openCache(state, spec.cache);
    return withinLimits(spec.limits, MONITOR_AND_INIT, async (cgroups) => {
      const { group } = await this.#watchdog.running(context.lease);
      const options = { ...given, cache, cgroups, group };
      if (spec.instance === null && spec.network === null) return spawnSandbox(spec, helpers, options);
      return this.#inInstance(spec, context, async (kept, holder) => {
        if (spec.network === null) return kept.enter(spec, holder, options);
        const { withNetwork } = await import("../network/connected.js");
        return withNetwork(spec.network, kept.network(holder, group), context, (variables) =>
          kept.enter({ ...spec, environment: { ...spec.environment, ...variables } }, holder, options),
        );
      });
    });
  }

  clearCache(cache: string): Promise<void> {
    return removeCache(this.#settings.state, cache, this.#settings.helpers);
  }

  close(): Promise<void> {
    return this.#watchdog.close();
  }

  /** A proxy must listen before its command starts, so with a network even a lone entry has an instance. */
  async #inInstance(
    { mode, instance, generation, view }: LaunchSpec,
    context: LaunchContext,
    enter: (kept: Instance, holder: string) => Promise<WaitingTree>,
  ): Promise<WaitingTree> {
    const kept = this.#instance(instance?.id ?? randomUUID());
    if (instance !== null && mode !== "fresh-instance") {
      if (context.holder === null || provenGeneration(context.holder) !== generation)
        throw new Error("its instance has gone");
      return enter(kept, context.holder);
    }
    let note: string | null = null;
    const open = (): Promise<WaitingTree> =>
      kept.open({ generation, idleTimeoutMs: instance?.idleTimeoutMs ?? 0, view }, async (holder) => {
        note = holder;
        if (instance !== null) await context.recordHolder(holder);
        return enter(kept, holder);
      });
    return instance === null ? withCleanup(() => kept.release(note), open) : open();
  }

  #instance(instanceId: string): Instance {
    return new Instance(join(this.#settings.state, "instances", instanceId), this.#settings.helpers);
  }
}
