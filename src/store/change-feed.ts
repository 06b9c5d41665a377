import { onAbort } from "../signals.js";

const FIRST_PAUSE_MS: number = 5;
const LONGEST_PAUSE_MS: number = 50;
/** Each waiter reads the database when it is woken. Beyond this many, that is too dear for every commit. */
const MAX_WOKEN_BY_COMMIT: number = 32;

/**
 * The one way to wait for the state folder to change. A commit of ours wakes the waiters at once. Nothing
 * announces another process's commit, its death or a growing log, so one shared timer wakes them too.
 */
export class ChangeFeed {
  readonly #waiters: Set<() => void> = new Set();
  #pauseMs: number = FIRST_PAUSE_MS;
  #timer: NodeJS.Timeout | undefined;

  announce(): void {
    if (this.#waiters.size <= MAX_WOKEN_BY_COMMIT) this.#wakeAll(FIRST_PAUSE_MS);
  }

  /** Resolves when something may have changed, or `signal` aborts. */
  next(signal?: AbortSignal, keepsHostAlive: boolean = true): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    this.#timer ??= setTimeout(
      () => this.#wakeAll(Math.min(2 * this.#pauseMs, LONGEST_PAUSE_MS)),
      this.#pauseMs,
    ).unref();
    if (keepsHostAlive) this.#timer.ref();
    return new Promise((resolve) => {
      const wake = (): void => {
        this.#waiters.delete(wake);
        stopListening();
        resolve();
      };
      const stopListening = onAbort(signal, wake);
      this.#waiters.add(wake);
    });
  }

  #wakeAll(nextPauseMs: number): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#pauseMs = nextPauseMs;
    for (const wake of this.#waiters) wake();
  }
}
