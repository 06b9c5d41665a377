import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import { ownScript } from "../own-script.js";
import type { Engine, Label } from "./engine.js";

/** Removes a gate's containers when the gate dies. It waits on a pipe that only the gate holds open. */
export class Watchdog {
  readonly label: Label;
  readonly #process: ChildProcess;
  readonly #gone: Promise<unknown>;

  /** It shares `lease`, so the gate counts as alive until its containers have gone. */
  constructor(engine: Engine, lease: number | null, label: Label = `sallyport.gate=${randomUUID()}`) {
    this.label = label;
    const [node, ...words] = ownScript("spawn/container/watchdog-main.js");
    this.#process = spawn(node, [...words, engine.name, engine.program, label], {
      env: engine.variables,
      stdio: ["pipe", "ignore", "ignore", lease ?? "ignore"],
      detached: true,
      windowsHide: true,
    });
    this.#gone = new Promise((resolve) => this.#process.once("exit", resolve).on("error", resolve));
    this.#process.unref();
    (this.#process.stdin as Socket | null)?.on("error", () => {}).unref();
  }

  get alive(): boolean {
    const { pid, exitCode, signalCode } = this.#process;
    return pid !== undefined && exitCode === null && signalCode === null;
  }

  /** If no container is left, the engine need not be asked. */
  async close({ hasContainers }: { readonly hasContainers: boolean }): Promise<void> {
    this.#process.ref();
    if (!hasContainers) this.#process.kill("SIGKILL");
    this.#process.stdin?.destroy();
    await this.#gone;
  }
}
