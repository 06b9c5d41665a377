import { type Admission, redeemAdmission } from "../../machine/admission.js";
import type { Capability } from "../../machine/capabilities.js";
import type { Finding, Obstacle } from "../../machine/inputs.js";
import type { Plan } from "../../machine/plan.js";
import { IS_WINDOWS } from "../../platform.js";
import type { Backend, InstanceFolders, LaunchContext, Launched, Probe } from "../backend.js";
import { cacheFolder } from "../caches.js";
import type { Label } from "./engine.js";
import { Instance } from "./instance.js";
import { removeWritten } from "./leftovers.js";
import { diagnose, fingerprintOf, probeContainer } from "./probe.js";
import { testIsolation } from "./self-test.js";
import type { Settings, Setup } from "./settings.js";
import { startContainer } from "./start.js";
import { Watchdog } from "./watchdog.js";
import { WindowsWatchdog } from "./watchdog-windows.js";

/** Podman or Docker, through its command-line client. */
export class Container implements Backend {
  readonly spec: string;
  readonly helpers: readonly string[];
  readonly #settings: Settings;
  #lastProbe: Finding<Probe> | null = null;
  #watchdog: Watchdog | WindowsWatchdog | null = null;
  #running: number = 0;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.spec = JSON.stringify({ kind: "container", ...settings });
    this.helpers = [settings.engine.program];
  }

  fingerprint(): string {
    return fingerprintOf(this.#settings);
  }

  async probe(): Promise<Finding<Probe>> {
    this.#lastProbe = await probeContainer(this.#settings);
    return this.#lastProbe;
  }

  lacks(): Capability[] {
    return ["network", "publish", "pty", "memory", "processes"];
  }

  async testIsolation(): Promise<Finding<"passed">> {
    const finding = this.#lastProbe ?? (await this.probe());
    return "obstacle" in finding ? finding : testIsolation(this.#setupFor(finding.found));
  }

  async launch(admission: Admission, context: LaunchContext): Promise<Launched> {
    const plan = redeemAdmission(admission);
    if (!this.#watchdog?.alive)
      this.#watchdog = IS_WINDOWS
        ? new WindowsWatchdog(this.#settings.engine, this.#watchdog?.label)
        : new Watchdog(this.#settings.engine, context.lease, this.#watchdog?.label);
    if (this.#watchdog instanceof WindowsWatchdog) await this.#watchdog.started;
    if (!this.#watchdog.alive) throw new Error("nothing would end its container if this process died");
    this.#running++;
    const launching = this.#start(plan, context, [this.#watchdog.label]);
    const count = (): number => this.#running--;
    launching.then(({ ended }) => ended).then(count, count);
    return launching;
  }

  diagnose(stderr: string): Obstacle {
    return diagnose(this.#settings, stderr);
  }

  prove(holder: string): number | null {
    return Instance.prove(this.#settings, holder);
  }

  foldersOf(instanceId: string): InstanceFolders {
    return new Instance(this.#settings, instanceId).folders;
  }

  release(instanceId: string): Promise<void> {
    return new Instance(this.#settings, instanceId).release();
  }

  clearCache(cache: string): Promise<void> {
    return removeWritten(this.#settings.engine, cacheFolder(this.#settings.state, cache));
  }

  async close(): Promise<void> {
    await this.#watchdog?.close({ hasContainers: this.#running > 0 });
  }

  async #start(plan: Plan, context: LaunchContext, labels: readonly Label[]): Promise<Launched> {
    const { instance, generation, view } = plan;
    const setup = this.#setupFor(plan);
    if (instance === null) return startContainer(setup, plan, { labels });
    const kept = new Instance(setup, instance.id);
    if (plan.mode === "occupied-container") {
      if (context.holder === null || this.prove(context.holder) !== generation)
        throw new Error("its instance has gone");
      return kept.enter(setup, plan, context.holder, labels);
    }
    let holder: string;
    try {
      holder = await kept.open(setup, { generation, idleTimeoutMs: instance.idleTimeoutMs, view });
      await context.recordHolder(holder);
    } catch (error) {
      await kept.release().catch(() => {});
      throw error;
    }
    return kept.enter(setup, plan, holder, labels);
  }

  #setupFor({ container }: Pick<Probe, "container">): Setup {
    if (container === undefined) throw new Error("no image is pinned");
    return { ...this.#settings, probed: container };
  }
}
