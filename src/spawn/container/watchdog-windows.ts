import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { Detachment } from "../detach.js";
import { ownScript } from "../own-script.js";
import { startApart } from "../windows/detach.js";
import type { Piped } from "../windows/pipes.js";
import type { Engine, Label } from "./engine.js";

/** The watchdog, started as a keeper is, so that a job object that ends its gate spares it if it may. */
export class WindowsWatchdog {
  readonly label: Label;
  /** No container may start before this. */
  readonly started: Promise<Piped<Detachment>>;
  alive: boolean = true;

  constructor(engine: Engine, label: Label = `sallyport.gate=${randomUUID()}`) {
    this.label = label;
    const script = ownScript("spawn/container/watchdog-main.js");
    this.started = startApart([...script, engine.name, engine.program, label], engine.variables);
    const markGone = (): void => {
      this.alive = false;
    };
    this.started.then(({ stdin, stdout, stderr }) => {
      for (const pipe of [stdin, stdout, stderr]) pipe?.unref().resume();
      stderr.once("close", markGone);
    }, markGone);
  }

  async close(): Promise<void> {
    const pipes = await this.started.catch(() => null);
    if (pipes === null || !this.alive) return;
    pipes.stdin?.destroy();
    await once(pipes.stderr.ref(), "close").catch(() => {});
  }
}
