import { SallyportError } from "../errors.js";
import type { OwnerKey } from "../store/owners.js";
import type { Store } from "../store/store.js";

/** Lets a mapped owner run under the operator's UID again. */
export function resetOwner({ database, owners, entries, journal }: Store, key: OwnerKey): Promise<void> {
  return database.locked("FULL", () => {
    const { mapped, instance } = owners.find(key);
    if (!mapped) throw new SallyportError("not-found", "This workspace has no mapped owner of that name.");
    if (instance !== null || entries.ofOwner(key).length > 0) {
      throw new SallyportError("invalid-request", "The owner has an instance or an entry. Stop it first.");
    }
    owners.setMapped(key, false);
    journal.append({ kind: "reset", atMs: Date.now(), ...key });
  });
}
