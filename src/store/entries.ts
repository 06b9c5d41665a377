import type { Database } from "./database.js";
import type { OwnerKey } from "./owners.js";

/** A request that some process has undertaken to see through, for as long as it holds `lease`. */
export interface Undertaking {
  readonly id: string;
  readonly workspace: string;
  readonly owner: string | null;
  readonly lease: string;
}

export interface Entry extends Undertaking {
  /** The process whose death ends the entry, once it is known. */
  readonly root: { readonly pid: number; readonly startTicks: number } | null;
}

type Row = Undertaking & { readonly root: string | null };

/** Admitted requests that have no outcome yet. */
export class Entries {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  add({ id, workspace, owner, lease }: Undertaking): void {
    this.#database.run("INSERT INTO entries VALUES (?, ?, ?, ?, NULL)", id, workspace, owner, lease);
  }

  setRoot(id: string, root: Entry["root"]): void {
    this.#database.run("UPDATE entries SET root = ? WHERE id = ?", JSON.stringify(root), id);
  }

  /** False if it was already gone. */
  remove(id: string): boolean {
    return this.#database.run("DELETE FROM entries WHERE id = ?", id) > 0;
  }

  ofOwner({ workspace, owner }: OwnerKey): Entry[] {
    const sql = "SELECT * FROM entries WHERE workspace = ? AND owner = ?";
    return this.#database.all<Row>(sql, workspace, owner).map(entryOf);
  }

  underLease(lease: string): Entry[] {
    return this.#database.all<Row>("SELECT * FROM entries WHERE lease = ?", lease).map(entryOf);
  }

  leases(): string[] {
    return this.#database.all<Row>("SELECT DISTINCT lease FROM entries").map(({ lease }) => lease);
  }
}

function entryOf(row: Row): Entry {
  return { ...row, root: JSON.parse(row.root ?? "null") };
}
