import type { OwnerSnapshot } from "../machine/inputs.js";
import { type Instance, instanceAfter } from "../machine/instance-chart.js";
import { proveHolder } from "../spawn/registry.js";
import type { RequestKey } from "../store/entries.js";
import type { Store } from "../store/store.js";
import type { OwnerStatus } from "./types.js";

export interface ObservedOwner {
  /** In this, an instance that is due to be retired is already gone. */
  readonly snapshot: OwnerSnapshot;
  /** Where the observation takes the stored instance. Nothing stores that. */
  readonly instance: Instance | null;
}

const ONE_OFF: ObservedOwner = {
  snapshot: { mapped: false, generation: 0, instance: null, queuedAhead: 0 },
  instance: null,
};

/** Call it inside a transaction. `policyDigest` is that of the policy in force, if one is. */
export function observeOwner(
  { owners, entries, queue, leases }: Store,
  { id, workspace, owner }: RequestKey,
  policyDigest: string | null,
  counts: (row: { readonly lease: string }) => boolean = () => true,
): ObservedOwner {
  if (owner === null) return ONE_OFF;
  const key = { workspace, owner };
  const { mapped, generation, instance: stored } = owners.find(key);
  const queuedAhead = queue
    .ahead(key, id)
    .filter(counts)
    .reduce((sum, { count }) => sum + count, 0);
  const vacant = { mapped, generation, instance: null, queuedAhead };
  if (stored === null) return { snapshot: vacant, instance: null };

  const { uid, kept, drainedBy } = stored;
  const occupancy = entries.occupancy(key).filter(counts);
  const occupants = occupancy.reduce((sum, { count }) => sum + count, 0);
  const provenGeneration = kept?.holder ? proveHolder(kept.backend, kept.holder) : null;
  const seen = {
    nowMs: Date.now(),
    entries: occupants,
    isHolderAlive: provenGeneration !== null,
    policyDigest,
  };
  const instance = instanceAfter(stored, { type: "OBSERVED", ...seen });
  if (instance?.state === "retiring" || (instance?.state === "single" && occupants === 0))
    return { snapshot: vacant, instance };
  const live = {
    policyDigest: stored.policyDigest,
    uid,
    entries: occupants,
    jobs: occupancy.reduce((sum, { jobs }) => sum + jobs, 0),
    stopping: drainedBy !== null && leases.isHeld(drainedBy),
    kept: kept && { id: kept.id, provenGeneration },
  };
  return { snapshot: { ...vacant, instance: live }, instance };
}

/** The owner as it will be once recovery has run. */
export function forecastOwner(store: Store, key: RequestKey, policyDigest: string | null): OwnerSnapshot {
  return observeOwner(store, key, policyDigest, ({ lease }) => store.leases.isHeld(lease)).snapshot;
}

export function ownerStatuses(store: Store, workspace: string, only?: string): Promise<OwnerStatus[]> {
  const statusOf = (owner: string): OwnerStatus => {
    const {
      mapped,
      generation,
      instance,
      queuedAhead: queued,
    } = forecastOwner(store, { id: "", workspace, owner }, null);
    const { entries = 0, jobs = 0 } = instance ?? {};
    return { owner, workspace, mapped, generation, occupied: instance !== null, entries, jobs, queued };
  };
  return store.database.reading(() => {
    if (only === undefined) return store.owners.names(workspace).map(statusOf);
    return store.owners.has({ workspace, owner: only }) ? [statusOf(only)] : [];
  });
}
