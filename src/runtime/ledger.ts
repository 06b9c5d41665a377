import type { OwnerSnapshot } from "../machine/inputs.js";
import type { Outcome } from "../machine/outcome.js";
import type { Plan } from "../machine/plan.js";
import type { Entry, LeasedRequest } from "../store/entries.js";
import { type Lease, Leases } from "../store/leases.js";
import type { Instance, OwnerKey } from "../store/owners.js";
import type { Store } from "../store/store.js";
import { provenGeneration, reasonToRetire } from "./instances/condition.js";
import { discardInput } from "./jobs/mailbox.js";

export type RequestKey = Omit<LeasedRequest, "lease">;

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

  /** The owner as it is stored. */
  snapshot(party: RequestKey): OwnerSnapshot {
    return this.#snapshot(party, () => true);
  }

  /** The owner as it will be once recovery has run, and an instance that is due has been retired. */
  forecast(party: RequestKey, policyDigest: string | null): OwnerSnapshot {
    const owner = this.#snapshot(party, (lease) => this.isAlive(lease));
    const stored = this.instanceOf(party);
    if (stored === null || owner.instance === null) return owner;
    return reasonToRetire(stored, owner.instance.entries, policyDigest) === null
      ? owner
      : { ...owner, instance: null };
  }

  instanceOf({ workspace, owner }: Omit<RequestKey, "id">): Instance | null {
    return owner === null ? null : this.#store.owners.find({ workspace, owner }).instance;
  }

  occupants(key: OwnerKey): Entry[] {
    return this.#store.entries.ofOwner(key).filter(({ sandboxed }) => sandboxed);
  }

  admit(party: RequestKey, plan: Plan, backend: string): void {
    const { workspace, owner } = party;
    const { mode, generation, policyDigest, uid, background, instance } = plan;
    this.#store.entries.add({
      ...party,
      lease: this.lease().name,
      sandboxed: mode !== "host-native",
      background,
      waived: plan.waived,
    });
    if (owner !== null && plan.mapped) this.#store.owners.setMapped({ workspace, owner }, true);
    if (owner === null || mode !== "fresh-instance") return;
    const kept = instance && { ...instance, backend, holder: null };
    const made = { policyDigest, uid, kept, usedAtMs: Date.now(), drainedBy: null, retiring: null };
    this.#store.owners.setInstance({ workspace, owner }, generation, made);
  }

  /** Does nothing if the owner has no instance. */
  amendInstance(key: OwnerKey, changes: Partial<Instance>): void {
    const { generation, instance } = this.#store.owners.find(key);
    if (instance !== null) this.#store.owners.setInstance(key, generation, { ...instance, ...changes });
  }

  /** Records how an entry or a queued request ended, unless that was done before. */
  settle({ id, workspace, owner }: RequestKey, ended: Outcome): void {
    const { entries, queue, journal, owners, jobs } = this.#store;
    const entry = entries.find(id);
    if (!entries.remove(id) && !queue.leave(id)) return;
    const outcome: Outcome = entry?.waived ? { ...ended, waived: true } : ended;
    const atMs = Date.now();
    const seq = journal.append({ kind: "outcome", id, atMs, workspace, owner, ...outcome });
    if (entry?.background) {
      jobs.end(id, outcome, atMs, seq);
      discardInput(this.#store, id);
    }
    if (owner === null || !entry?.sandboxed) return;
    const instance = this.instanceOf(entry);
    if (instance?.kept || instance?.retiring) this.amendInstance({ workspace, owner }, { usedAtMs: atMs });
    else owners.closeInstance({ workspace, owner });
  }

  close(): void {
    if (this.#lease !== null) this.leases.release(this.#lease);
    this.#lease = null;
  }

  #snapshot({ id, workspace, owner }: RequestKey, counts: (lease: string) => boolean): OwnerSnapshot {
    if (owner === null) return ONE_OFF;
    const key: OwnerKey = { workspace, owner };
    const { mapped, generation, instance } = this.#store.owners.find(key);
    const waiting = this.#store.queue.ahead(key, id).filter(({ lease }) => counts(lease));
    const queuedAhead = waiting.reduce((sum, { count }) => sum + count, 0);
    const occupants = instance === null ? [] : this.occupants(key).filter(({ lease }) => counts(lease));
    if (instance === null || (instance.kept === null && occupants.length === 0)) {
      return { mapped, generation, instance: null, queuedAhead };
    }
    const { policyDigest, uid, kept, drainedBy, retiring } = instance;
    return {
      mapped,
      generation,
      instance: {
        policyDigest,
        uid,
        entries: occupants.length,
        jobs: occupants.filter(({ background }) => background).length,
        stopping: retiring !== null || (drainedBy !== null && this.isAlive(drainedBy)),
        kept: kept && { id: kept.id, provenGeneration: provenGeneration(kept) },
      },
      queuedAhead,
    };
  }
}
