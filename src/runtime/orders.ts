import type { EndOrder } from "../store/entries.js";
import type { Store } from "../store/store.js";
import type { Ledger } from "./ledger.js";

const POLL_MS: number = 100;

/** Hears when another process wants one of our entries ended. Through the store, since a signal names no entry. */
export class Orders {
  readonly #store: Store;
  readonly #ledger: Ledger;
  readonly #listeners: Map<string, (order: EndOrder) => void> = new Map();
  #timer: NodeJS.Timeout | undefined;

  constructor(store: Store, ledger: Ledger) {
    this.#store = store;
    this.#ledger = ledger;
  }

  /** `listener` is called at most once. Returns what stops listening. */
  listen(id: string, listener: (order: EndOrder) => void): () => void {
    this.#listeners.set(id, listener);
    this.#timer ??= setInterval(() => this.#poll().catch(() => {}), POLL_MS).unref();
    return () => this.#forget(id);
  }

  async #poll(): Promise<void> {
    const { database, entries } = this.#store;
    const { name } = this.#ledger.lease();
    for (const { id, ending } of await database.reading(() => entries.ordersUnder(name))) {
      this.#listeners.get(id)?.(ending);
      this.#forget(id);
    }
  }

  #forget(id: string): void {
    this.#listeners.delete(id);
    if (this.#listeners.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
