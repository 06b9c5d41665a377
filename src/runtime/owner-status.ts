import type { OwnerStatus } from "../gate/types.js";
import type { Runtime } from "./runtime.js";

export function ownerStatuses(
  { store, ledger }: Runtime,
  workspace: string,
  only?: string,
): Promise<OwnerStatus[]> {
  const statusOf = (owner: string): OwnerStatus => {
    const { mapped, generation, instance, queuedAhead } = ledger.forecast({ id: "", workspace, owner }, null);
    const { entries = 0, jobs = 0 } = instance ?? {};
    return {
      owner,
      workspace,
      mapped,
      generation,
      occupied: instance !== null,
      entries,
      jobs,
      queued: queuedAhead,
    };
  };
  return store.database.reading(() => {
    if (only === undefined) return store.owners.names(workspace).map(statusOf);
    return store.owners.has({ workspace, owner: only }) ? [statusOf(only)] : [];
  });
}
