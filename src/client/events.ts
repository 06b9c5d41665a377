import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../errno.js";
import { messageOf } from "../errors.js";
import { expect } from "../expect.js";
import type { GateEvents } from "../gate/events.js";
import { EVENT_NAMES, type Frame } from "../service/frames.js";

const AGAIN_AFTER_MS: number = 1000;

interface Listener {
  readonly name: keyof GateEvents;
  hear(event: never): void;
}

/** One stream serves all listeners, and is open only while there is one. */
export class RemoteEvents {
  readonly #open: (drop: AbortSignal) => AsyncIterable<Frame>;
  readonly #listeners: Set<Listener> = new Set();
  #stop: AbortController | null = null;
  /** A request waits for this, so that a listener that was added before it hears of it. */
  listening: Promise<void> | undefined;

  constructor(open: (drop: AbortSignal) => AsyncIterable<Frame>) {
    this.#open = open;
  }

  on(name: keyof GateEvents, hear: Listener["hear"]): () => void {
    expect.that(EVENT_NAMES.includes(name), "event", `one of ${EVENT_NAMES.join(", ")}`, name);
    expect.that(typeof hear === "function", "listener", "a function", hear);
    const listener = { name, hear };
    this.#listeners.add(listener);
    if (this.#stop === null) {
      this.#stop = new AbortController();
      const { signal } = this.#stop;
      this.listening = new Promise((resolve) => void this.#listen(signal, resolve));
    }
    return () => {
      if (this.#listeners.delete(listener) && this.#listeners.size === 0) this.close();
    };
  }

  close(): void {
    this.#stop?.abort();
    this.#stop = null;
  }

  async #listen(stop: AbortSignal, onTried: () => void): Promise<void> {
    for (
      let hasWarned = false;
      !stop.aborted;
      await sleep(AGAIN_AFTER_MS, null, { signal: stop }).catch(() => {})
    ) {
      try {
        for await (const frame of this.#open(stop)) {
          hasWarned = false;
          if (frame.type === "event") this.#tell(frame);
          else onTried();
        }
      } catch (error) {
        if (!hasWarned && !stop.aborted)
          process.emitWarning(`Events are being missed. ${messageOf(error)}`, "Sallyport");
        hasWarned = true;
        if (codeOf(error) === "unauthorized") return;
      } finally {
        onTried();
      }
    }
  }

  /** Out of our own call, so that what a listener throws is the host's to handle. */
  #tell({ name, event }: Frame & { type: "event" }): void {
    for (const { name: wanted, hear } of this.#listeners)
      if (wanted === name) queueMicrotask(() => hear(structuredClone(event) as never));
  }
}
