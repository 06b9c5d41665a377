import { onAbort } from "../signals.js";

/** Lets so many go at once, and the rest in the order that they came. */
export class Turns {
  readonly #waiting: Set<() => void> = new Set();
  #free: number;

  constructor(count: number) {
    this.#free = count;
  }

  /** Gives what ends the turn, or nothing if `signal` aborts first. */
  take(signal: AbortSignal): Promise<(() => void) | undefined> {
    return new Promise((resolve) => {
      const begin = (): void => {
        stop();
        resolve(() => this.#pass(1));
      };
      this.#waiting.add(begin);
      const stop = onAbort(signal, () => {
        this.#waiting.delete(begin);
        resolve(undefined);
      });
      this.#pass(0);
    });
  }

  #pass(freed: number): void {
    this.#free += freed;
    const [next] = this.#waiting;
    if (next === undefined || this.#free === 0) return;
    this.#free -= 1;
    this.#waiting.delete(next);
    next();
  }
}
