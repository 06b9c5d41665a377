import type { Database } from "./database.js";

export interface OwnerKey {
  readonly workspace: string;
  readonly owner: string;
}

export interface Instance {
  readonly policyDigest: string;
  readonly uid: number;
}

export interface Owner {
  readonly mapped: boolean;
  readonly generation: number;
  readonly instance: Instance | null;
}

export const NEW_OWNER: Owner = { mapped: false, generation: 0, instance: null };

/** Named owners. A one-off owner has no row. */
export class Owners {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  find({ workspace, owner }: OwnerKey): Owner {
    const row = this.#database.get<{ mapped: number; generation: number; instance: string | null }>(
      "SELECT mapped, generation, instance FROM owners WHERE workspace = ? AND owner = ?",
      workspace,
      owner,
    );
    if (row === undefined) return NEW_OWNER;
    return {
      mapped: row.mapped !== 0,
      generation: row.generation,
      instance: JSON.parse(row.instance ?? "null"),
    };
  }

  names(workspace: string): string[] {
    return this.#database
      .all<OwnerKey>("SELECT owner FROM owners WHERE workspace = ? ORDER BY owner", workspace)
      .map(({ owner }) => owner);
  }

  openInstance({ workspace, owner }: OwnerKey, generation: number, instance: Instance): void {
    this.#database.run(
      `INSERT INTO owners VALUES (?, ?, 0, ?, ?)
       ON CONFLICT DO UPDATE SET generation = excluded.generation, instance = excluded.instance`,
      workspace,
      owner,
      generation,
      JSON.stringify(instance),
    );
  }

  closeInstance({ workspace, owner }: OwnerKey): void {
    this.#database.run(
      "UPDATE owners SET instance = NULL WHERE workspace = ? AND owner = ?",
      workspace,
      owner,
    );
  }
}
