import type { Retirement } from "../../machine/instance-chart.js";
import { releaseInstance } from "../../spawn/registry.js";
import type { Instance, OwnerKey } from "../../store/owners.js";
import { awaitOrderedEnds } from "../end-entries.js";
import type { Runtime } from "../runtime.js";
import { reasonToRetire } from "./condition.js";

const MAX_INSTANCES: number = 256;
const MAX_RETIRED_IN_PASSING: number = 4;

/** Decides under the lock. */
export type Judge = (instance: Instance, entries: number) => Retirement | null;

/**
 * Ends an instance's entries, frees it, and records that. The first step is stored and the others can be
 * repeated, so whoever next meets the owner finishes what a killed process began. False if it was not due.
 */
export async function retire(runtime: Runtime, key: OwnerKey, judge: Judge): Promise<boolean> {
  const { store, ledger } = runtime;
  const begun = await store.database.locked("NORMAL", () => {
    const { generation, instance } = store.owners.find(key);
    const ids = ledger.occupants(key).map(({ id }) => id);
    const reason = instance && (instance.retiring ?? judge(instance, ids.length));
    if (instance === null || reason === null) return null;
    ledger.amendInstance(key, { retiring: reason });
    for (const id of ids) store.entries.orderEnd(id, reason);
    return { generation, kept: instance.kept, reason, ids };
  });
  if (begun === null) return false;

  const { generation, kept, reason, ids } = begun;
  await awaitOrderedEnds(runtime, ids);
  if (kept !== null) await releaseInstance(kept.backend, kept.id, kept.holder);
  await store.database.locked("NORMAL", () => {
    const now = store.owners.find(key);
    if (now.generation !== generation || now.instance === null) return;
    const { workspace, owner } = key;
    store.journal.append({ kind: "retirement", atMs: Date.now(), workspace, owner, generation, reason });
    store.owners.closeInstance(key);
  });
  return true;
}

/** Owners that never come back would otherwise leave instances for ever. It is called when one more was made. */
export async function retireInPassing(runtime: Runtime): Promise<void> {
  const { store, ledger } = runtime;
  const due = await store.database.reading(() => {
    const all = store.owners.withInstances().filter(({ instance }) => instance.kept !== null);
    const surplus = all.length - MAX_INSTANCES;
    const isOverdue = ({ kept, usedAtMs }: Instance): boolean =>
      Date.now() >= usedAtMs + (kept?.idleTimeoutMs ?? 0);
    return all
      .filter((row) => (surplus > 0 || isOverdue(row.instance)) && ledger.occupants(row).length === 0)
      .filter(({ instance }, place) => place < surplus || isOverdue(instance))
      .slice(0, MAX_RETIRED_IN_PASSING);
  });
  for (const { instance: seen, ...key } of due) {
    await retire(runtime, key, (instance, entries) =>
      entries === 0 && instance.usedAtMs === seen.usedAtMs
        ? (reasonToRetire(instance, 0, null) ?? "crowded-out")
        : null,
    );
  }
}
