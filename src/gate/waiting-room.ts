import type { Cancellation } from "../runtime/cancellation.js";

/** For each request ahead, since none of them takes less. */
const POLL_MS: number = 20;
const SLOWEST_POLL_MS: number = 500;

type Owner = string | null;

/**
 * This gate's queued requests. The first for each owner polls the store, since other processes free
 * owners too. The rest sleep until they are first.
 */
export class WaitingRoom {
  /** In order of arrival, each with what wakes it. */
  readonly #lines: Map<Owner, Map<string, () => void>> = new Map();

  /** The first call for a request gives it its place. */
  pause(owner: Owner, id: string, ahead: number, cancellation: Cancellation): Promise<void> {
    const line = this.#lines.get(owner) ?? new Map<string, () => void>();
    this.#lines.set(owner, line);
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        resolve();
      };
      line.set(id, wake);
      const timer =
        line.keys().next().value === id
          ? setTimeout(wake, Math.min((ahead + 1) * POLL_MS, SLOWEST_POLL_MS))
          : undefined;
      cancellation.listen(wake);
    });
  }

  leave(owner: Owner, id: string): void {
    const line = this.#lines.get(owner);
    if (!line?.delete(id)) return;
    if (line.size === 0) this.#lines.delete(owner);
    else this.wakeFirst(owner);
  }

  wakeFirst(owner: Owner): void {
    this.#lines.get(owner)?.values().next().value?.();
  }
}
