import type { StopResult } from "../../gate/types.js";
import type { OwnerKey } from "../../store/owners.js";
import { awaitEnds, awaitOrderedEnds } from "../end-entries.js";
import type { Runtime } from "../runtime.js";
import { retire } from "./retire.js";

/** Ends all that an owner runs, in any process, and frees its instance. An aborted drain stops nothing. */
export async function stopOwner(
  runtime: Runtime,
  key: OwnerKey,
  drain: boolean,
  signal: AbortSignal,
): Promise<StopResult> {
  const { store, ledger } = runtime;
  await runtime.recovery.run();
  const emptied = drain ? await drainInstance(runtime, key, signal) : undefined;
  if (emptied === null) return { owner: key.owner, stopped: false, ended: [] };

  const ended = await store.database.locked("NORMAL", () => {
    // The drained instance may have ended with its entry. A drain kills nothing in the next one.
    if (emptied && store.owners.find(key).generation !== emptied.generation)
      return { ids: [], hadInstance: false };
    const ids = store.entries.ofOwner(key).map(({ id }) => id);
    for (const id of ids) store.entries.orderEnd(id, "stopped");
    const instance = ledger.instanceOf(key);
    ledger.amendInstance(key, { retiring: instance?.retiring ?? "stopped" });
    return { ids, hadInstance: instance !== null };
  });
  // An instance that is not retiring by now is a newer one.
  await retire(runtime, key, () => null);
  await awaitOrderedEnds(runtime, ended.ids);
  const stopped = ended.hadInstance || ended.ids.length > 0 || (emptied?.entries ?? 0) > 0;
  return { owner: key.owner, stopped, ended: ended.ids };
}

/** The door stays shut under our lease, so it opens again if we die. `null`: the drain was given up. */
async function drainInstance(
  runtime: Runtime,
  key: OwnerKey,
  signal: AbortSignal,
): Promise<{ generation: number; entries: number } | null> {
  const { store, ledger } = runtime;
  const { generation, ids } = await store.database.locked("NORMAL", () => {
    ledger.amendInstance(key, { drainedBy: ledger.lease().name });
    return { ...store.owners.find(key), ids: store.entries.ofOwner(key).map(({ id }) => id) };
  });
  if ((await awaitEnds(runtime, ids, signal)).length === 0) return { generation, entries: ids.length };
  await store.database.locked("NORMAL", () => {
    if (ledger.instanceOf(key)?.drainedBy === ledger.lease().name)
      ledger.amendInstance(key, { drainedBy: null });
  });
  return null;
}
