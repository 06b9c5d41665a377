import type { Cancellation } from "./cancellation.js";

const PAUSE_PER_PLACE_MS: number = 10;
const MAX_PAUSE_MS: number = 250;

interface Sleeper {
  readonly owner: string | null;
  readonly ahead: number;
  wake(): void;
}

/** Queued requests poll the store, since other processes free owners too. This gate's own news comes sooner. */
export class WaitingRoom {
  readonly #sleepers: Set<Sleeper> = new Set();

  pause(owner: string | null, ahead: number, cancellation: Cancellation): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#sleepers.delete(sleeper);
        resolve();
      };
      const sleeper: Sleeper = { owner, ahead, wake };
      const timer = setTimeout(wake, Math.min(PAUSE_PER_PLACE_MS * (ahead + 1), MAX_PAUSE_MS));
      this.#sleepers.add(sleeper);
      cancellation.listen(wake);
    });
  }

  wakeNext(owner: string | null): void {
    let next: Sleeper | undefined;
    for (const sleeper of this.#sleepers) {
      if (sleeper.owner === owner && (next === undefined || sleeper.ahead < next.ahead)) next = sleeper;
    }
    next?.wake();
  }
}
