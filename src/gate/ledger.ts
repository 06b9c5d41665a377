import type { OwnerSnapshot } from "../machine/inputs.js";
import type { Plan } from "../machine/plan.js";
import { type Lease, Leases } from "../spawn/linux/lease.js";
import type { Undertaking } from "../store/entries.js";
import type { OwnerKey } from "../store/owners.js";
import type { Outcome } from "../store/records.js";
import type { Store } from "../store/store.js";

export type Party = Omit<Undertaking, "lease">;

const ONE_OFF: OwnerSnapshot = { mapped: false, generation: 0, instance: null, queuedAhead: 0 };

/** How owners, entries and the queue change together. Call it inside one of the database's transactions. */
export class Ledger {
  readonly leases: Leases;
  readonly #store: Store;
  #lease: Lease | null = null;

  constructor(store: Store) {
    this.#store = store;
    this.leases = new Leases(store.folder);
  }

  /** Taken at first need, so that a gate that only refuses leaves nothing but records. */
  lease(): Lease {
    if (this.#lease === null) {
      this.leases.sweep();
      this.#lease = this.leases.acquire();
    }
    return this.#lease;
  }

  isAlive(lease: string): boolean {
    return lease === this.#lease?.name || this.leases.isHeld(lease);
  }

  /** The owner as it is stored. With `counts`, as it will be once what fails that test has been recovered. */
  snapshot(
    workspace: string,
    owner: string | null,
    id: string | null,
    counts = (_lease: string): boolean => true,
  ): OwnerSnapshot {
    if (owner === null) return ONE_OFF;
    const key: OwnerKey = { workspace, owner };
    const { mapped, generation, instance } = this.#store.owners.find(key);
    const entries =
      instance === null ? 0 : this.#store.entries.ofOwner(key).filter(({ lease }) => counts(lease)).length;
    const waiting = this.#store.queue.ahead(key, id).filter(({ lease }) => counts(lease));
    return {
      mapped,
      generation,
      instance: instance === null || entries === 0 ? null : { ...instance, entries },
      queuedAhead: waiting.reduce((sum, { count }) => sum + count, 0),
    };
  }

  admit({ id, workspace, owner }: Party, { mode, generation, policyDigest, uid }: Plan): void {
    this.#store.entries.add({ id, workspace, owner, lease: this.lease().name });
    if (owner === null || mode !== "fresh-instance") return;
    this.#store.owners.openInstance({ workspace, owner }, generation, { policyDigest, uid });
  }

  /** Records how an entry or a queued request ended, unless that was done before. */
  settle({ id, workspace, owner }: Party, outcome: Outcome): void {
    const { entries, queue, journal, owners } = this.#store;
    if (!entries.remove(id) && !queue.leave(id)) return;
    journal.append({ kind: "outcome", id, atMs: Date.now(), workspace, owner, ...outcome });
    if (owner !== null && entries.ofOwner({ workspace, owner }).length === 0)
      owners.closeInstance({ workspace, owner });
  }

  close(): void {
    if (this.#lease !== null) this.leases.release(this.#lease);
    this.#lease = null;
  }
}
