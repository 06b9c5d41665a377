import type { EndOrder } from "../store/entries.js";
import type { Store } from "../store/store.js";

/** Hears when another process wants one of our entries ended. Through the store, since a signal names no entry. */
export class Orders {
  readonly #store: Store;
  readonly #listeners: Map<string, (order: EndOrder) => void> = new Map();
  #isWatching: boolean = false;

  constructor(store: Store) {
    this.#store = store;
  }

  /** `listener` is called at most once. Returns what stops listening. */
  listen(id: string, listener: (order: EndOrder) => void): () => void {
    this.#listeners.set(id, listener);
    if (!this.#isWatching) void this.#watch();
    return () => void this.#listeners.delete(id);
  }

  async #watch(): Promise<void> {
    const { database, entries, leases } = this.#store;
    for (this.#isWatching = true; this.#listeners.size > 0; await database.changes.next(undefined, false)) {
      const orders = await database.reading(() => entries.ordersUnder(leases.own().name)).catch(() => []);
      for (const { id, ending } of orders) {
        this.#listeners.get(id)?.(ending);
        this.#listeners.delete(id);
      }
    }
    this.#isWatching = false;
  }
}
