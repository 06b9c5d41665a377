import type { View } from "../machine/inputs.js";
import { sha256 } from "../policy/digest.js";
import type { Database } from "./database.js";
import type { JournalRecord } from "./records.js";

/** What the first record is chained to. */
export const GENESIS: string = "0".repeat(64);

/** The fact that names the last prune record. */
export const PRUNED_BY: string = "pruned-by";

export function chainHash(previous: string, seq: number, body: string): string {
  return sha256(`${previous}\n${seq}\n${body}`);
}

const viewDigests: WeakMap<View, string> = new WeakMap();

/** The hash chain of all that was decided and done. Call it under the lock. */
export class Journal {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Returns the record's number. */
  append(record: JournalRecord): number {
    const head = this.#database.get<{ seq: number; hash: string }>(
      "SELECT seq, hash FROM journal ORDER BY seq DESC LIMIT 1",
    );
    const seq = (head?.seq ?? 0) + 1;
    const body = JSON.stringify(record);
    this.#database.run(
      "INSERT INTO journal VALUES (?, ?, ?)",
      seq,
      chainHash(head?.hash ?? GENESIS, seq, body),
      body,
    );
    return seq;
  }

  /** Stores a view once, and returns the digest by which records name it. */
  keepView(view: View): string {
    const digest = viewDigests.get(view) ?? sha256(JSON.stringify(view));
    viewDigests.set(view, digest);
    if (this.#database.get("SELECT 1 FROM views WHERE digest = ?", digest) === undefined) {
      this.#database.run("INSERT INTO views VALUES (?, ?)", digest, JSON.stringify(view));
    }
    return digest;
  }
}
