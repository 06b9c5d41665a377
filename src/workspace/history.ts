import type { CheckpointLimits } from "../policy/types.js";
import type { RootDatabase } from "./database.js";
import type { Scope } from "./scope.js";
import { decodeVersions, encodeVersions, type Version } from "./version.js";

const PAGE_ROWS: number = 1000;

/** `null` is an absent file. */
export interface Change {
  readonly path: string;
  readonly before: Version | null;
  readonly after: Version | null;
}

/** The changes after `startSeq`, up to `endSeq`, happened while this entry ran. It is open until it has an end. */
export interface Checkpoint {
  /** Its place in the order of starting. */
  readonly place: number;
  /** The entry's. */
  readonly id: string;
  readonly indexedBytes: number;
  readonly startSeq: number;
  readonly endSeq: number | null;
  readonly startedAtMs: number;
  readonly endedAtMs: number | null;
}

export interface About {
  /** Those of the policy that last took a checkpoint here. */
  readonly limits: CheckpointLimits;
  readonly usedAtMs: number;
  readonly sweptAtMs: number;
  /** The sizes of the files that the index has copies of, and of all distinct contents. */
  readonly indexedBytes: number;
  readonly storedBytes: number;
  /** What was stored after the last sweep. */
  readonly sweptBytes: number;
}

const COLUMNS: string = "place, id, indexedBytes, startSeq, endSeq, startedAtMs, endedAtMs";
const LAST_SEQ: string = "(SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'history')";

/** A root's changes in order, and its checkpoints, which are ranges of them. Use it under the lock. */
export class History {
  readonly #database: RootDatabase;

  constructor(database: RootDatabase) {
    this.#database = database;
  }

  about(): About {
    const row = this.#database.get("SELECT * FROM about") as Omit<About, "limits"> & { limits: string };
    return { ...row, limits: JSON.parse(row.limits) };
  }

  use(limits: CheckpointLimits): void {
    this.#database.run("UPDATE about SET limits = ?, usedAtMs = ?", JSON.stringify(limits), Date.now());
  }

  count(indexedBytes: number, storedBytes: number): void {
    const sql = "UPDATE about SET indexedBytes = indexedBytes + ?, storedBytes = storedBytes + ?";
    this.#database.run(sql, indexedBytes, storedBytes);
  }

  append({ path, before, after }: Change): void {
    const [was, is] = [before, after].map((version) => encodeVersions(version ? [version] : []));
    this.#database.run("INSERT INTO history VALUES (NULL, ?, ?, ?)", path, was, is);
  }

  /** In pages, between which the caller can let other work run. */
  *pages(afterSeq: number, throughSeq: number | null): Generator<(Change & { readonly seq: number })[]> {
    type Row = { seq: number; path: string; before: Buffer; after: Buffer };
    const sql = `SELECT * FROM history WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ${PAGE_ROWS}`;
    const one = (bytes: Buffer): Version | null => decodeVersions(bytes)[0] ?? null;
    for (let seq: number | undefined = afterSeq; seq !== undefined && seq !== throughSeq; ) {
      const rows: Row[] = this.#database.all<Row>(sql, seq, throughSeq ?? Number.MAX_SAFE_INTEGER);
      yield rows.map((row) => ({ ...row, before: one(row.before), after: one(row.after) }));
      seq = rows.at(-1)?.seq;
    }
  }

  begin(id: string, scope: Scope): void {
    const sql = `INSERT INTO checkpoints SELECT NULL, ?, ?, indexedBytes, ${LAST_SEQ}, NULL, ?, NULL, FALSE FROM about`;
    this.#database.run(sql, id, JSON.stringify(scope), Date.now());
  }

  end(id: string): void {
    const sql = `UPDATE checkpoints SET endSeq = ${LAST_SEQ}, endedAtMs = ? WHERE id = ? AND endSeq IS NULL`;
    this.#database.run(sql, Date.now(), id);
  }

  /** Its range may hold changes that cancel out, or that are not the entry's. */
  markEmpty(id: string): void {
    this.#database.run("UPDATE checkpoints SET isEmpty = TRUE WHERE id = ?", id);
  }

  find(id: string): (Checkpoint & { readonly scope: Scope }) | null {
    const sql = `SELECT ${COLUMNS}, scope FROM checkpoints WHERE id = ?`;
    const row = this.#database.get<Checkpoint & { scope: string }>(sql, id);
    return row === undefined ? null : { ...row, scope: JSON.parse(row.scope) };
  }

  openIds(): string[] {
    const sql = "SELECT id FROM checkpoints WHERE endSeq IS NULL";
    return this.#database.all<Checkpoint>(sql).map(({ id }) => id);
  }

  /** The others that share a change with this one. */
  overlapping({ id, startSeq, endSeq }: Checkpoint): Checkpoint[] {
    const sql = `SELECT ${COLUMNS} FROM checkpoints WHERE (endSeq > ? OR endSeq IS NULL) AND id != ?
      AND startSeq < min(coalesce(?, ${LAST_SEQ}), coalesce(endSeq, ${LAST_SEQ})) ORDER BY place`;
    return this.#database.all(sql, startSeq, id, endSeq);
  }
}
