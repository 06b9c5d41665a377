import type { Retirement } from "../machine/instance-chart.js";
import type { Database } from "./database.js";

export interface OwnerKey {
  readonly workspace: string;
  readonly owner: string;
}

export interface Instance {
  readonly policyDigest: string;
  readonly uid: number;
  /** `null`: it ends with its one entry. */
  readonly kept: Kept | null;
  /** When it was made, or an entry last ended. */
  readonly usedAtMs: number;
  /** The lease of a process that waits for its entries to end, to stop it then. */
  readonly drainedBy: string | null;
  /** Once set, whoever finds the instance finishes its retirement. */
  readonly retiring: Retirement | null;
}

export interface Kept {
  readonly id: string;
  readonly idleTimeoutMs: number;
  /** The backend that made it, and that backend's note of what holds it. The note is `null` while it starts. */
  readonly backend: string;
  readonly holder: string | null;
}

export interface Owner {
  readonly mapped: boolean;
  readonly generation: number;
  readonly instance: Instance | null;
}

const NEW_OWNER: Owner = { mapped: false, generation: 0, instance: null };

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

  has({ workspace, owner }: OwnerKey): boolean {
    const sql = "SELECT 1 FROM owners WHERE workspace = ? AND owner = ?";
    return this.#database.get(sql, workspace, owner) !== undefined;
  }

  names(workspace: string): string[] {
    return this.#database
      .all<OwnerKey>("SELECT owner FROM owners WHERE workspace = ? ORDER BY owner", workspace)
      .map(({ owner }) => owner);
  }

  /** In every workspace, the longest unused first. */
  withInstances(): (OwnerKey & { readonly instance: Instance })[] {
    return this.#database
      .all<OwnerKey & { instance: string }>(
        "SELECT workspace, owner, instance FROM owners WHERE instance IS NOT NULL",
      )
      .map((row) => ({ ...row, instance: JSON.parse(row.instance) as Instance }))
      .sort((left, right) => left.instance.usedAtMs - right.instance.usedAtMs);
  }

  setInstance({ workspace, owner }: OwnerKey, generation: number, instance: Instance): void {
    this.#database.run(
      `INSERT INTO owners VALUES (?, ?, 0, ?, ?)
       ON CONFLICT DO UPDATE SET generation = excluded.generation, instance = excluded.instance`,
      workspace,
      owner,
      generation,
      JSON.stringify(instance),
    );
  }

  setMapped({ workspace, owner }: OwnerKey, mapped: boolean): void {
    const sql =
      "INSERT INTO owners VALUES (?, ?, ?, 0, NULL) ON CONFLICT DO UPDATE SET mapped = excluded.mapped";
    this.#database.run(sql, workspace, owner, Number(mapped));
  }

  closeInstance({ workspace, owner }: OwnerKey): void {
    this.#database.run(
      "UPDATE owners SET instance = NULL WHERE workspace = ? AND owner = ?",
      workspace,
      owner,
    );
  }
}
