import type { OwnerKey } from "../../store/owners.js";
import type { Desk } from "../desk.js";
import { awaitEnds, awaitOrderedEnds } from "../end-entries.js";
import type { StopResult } from "../types.js";
import { retire } from "./retire.js";

/** Ends all that an owner runs, in any process, and frees its instance. An aborted drain stops nothing. */
export async function stopOwner(
  desk: Desk,
  key: OwnerKey,
  drain: boolean,
  signal: AbortSignal,
): Promise<StopResult> {
  const { store, ledger } = desk;
  await desk.recovery.run();
  if (drain && !(await drained(desk, key, signal))) return { owner: key.owner, stopped: false, ended: [] };

  const ended = await store.database.locked("NORMAL", () => {
    const ids = store.entries.ofOwner(key).map(({ id }) => id);
    for (const id of ids) store.entries.orderEnd(id, "stopped");
    const instance = ledger.instanceOf(key);
    ledger.amendInstance(key, { retiring: instance?.retiring ?? "stopped" });
    return { ids, hadInstance: instance !== null };
  });
  // An instance that is not retiring by now is a newer one.
  await retire(desk, key, () => null);
  await awaitOrderedEnds(desk, ended.ids);
  return { owner: key.owner, stopped: ended.hadInstance || ended.ids.length > 0, ended: ended.ids };
}

/** The door stays shut under our lease, so it opens again if we die. */
async function drained(desk: Desk, key: OwnerKey, signal: AbortSignal): Promise<boolean> {
  const { store, ledger } = desk;
  const ids = await store.database.locked("NORMAL", () => {
    ledger.amendInstance(key, { drainedBy: ledger.lease().name });
    return store.entries.ofOwner(key).map(({ id }) => id);
  });
  if ((await awaitEnds(desk, ids, signal)).length === 0) return true;
  await store.database.locked("NORMAL", () => ledger.amendInstance(key, { drainedBy: null }));
  return false;
}
