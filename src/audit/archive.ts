import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Statement } from "better-sqlite3";
import { SallyportError } from "../errors.js";
import type { Policy } from "../policy/types.js";
import { damaged, databaseFailure } from "../store/failure.js";
import { GENESIS, PRUNED_BY } from "../store/journal.js";
import { DATABASE_FILE_NAME } from "../store/open-named.js";
import { readRevision } from "../store/pins.js";
import { SHIPPED, type Shipped } from "../store/transactions/shipping.js";
import { type Connection, connect } from "./connect.js";
import { parseOrNull, UNREADABLE } from "./record.js";
import { cached, type Row, Source, type Span, type Start } from "./source.js";

const PAGE_ROWS: number = 256;
const PAGE_CHARACTERS: number = 4 * 1024 * 1024;

/** A state folder, read and never written. Memory does not grow with the journal. */
export class Archive extends Source {
  readonly #state: string;
  readonly #connection: Connection;
  readonly #statements: Map<string, Statement> = new Map();

  constructor(state: string, connection: Connection = connect(state)) {
    super();
    this.#state = state;
    this.#connection = connection;
  }

  start(): Start {
    const seq = this.#fact(PRUNED_BY);
    const row = seq === undefined ? undefined : this.row(Number(seq));
    const record = row && parseOrNull(row.body);
    // The prune record must itself remain, so that the hash chain covers it.
    if (record?.kind === "prune" && record.throughSeq < (row?.seq ?? 0)) return record;
    return { throughSeq: 0, throughHash: GENESIS, carried: null };
  }

  /** All but the journal, which is large, and shows its damage when it is read. */
  requireSoundTables(): void {
    const sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'journal'";
    for (const table of this.#query(sql, (statement) => statement.pluck().all() as string[])) {
      this.#requireOk("SELECT integrity_check AS found FROM pragma_integrity_check(?)", table);
      const unreadable = UNREADABLE[table];
      if (unreadable && this.#get(`SELECT 1 FROM ${table} WHERE ${unreadable}`) !== undefined)
        throw damaged(`${this.#file} has a row that cannot be read, in ${table}.`);
    }
  }

  requireSoundFile(): void {
    this.#requireOk("SELECT integrity_check AS found FROM pragma_integrity_check");
    this.requireSoundTables();
  }

  firstSeq(): number {
    return this.#get<{ seq: number | null }>("SELECT min(seq) AS seq FROM journal")?.seq ?? 1;
  }

  row(seq: number): Row | undefined {
    return this.#get("SELECT * FROM journal WHERE seq = ?", seq);
  }

  /** The hash of a record, or of the last one that was pruned. */
  hashAt(seq: number): string | undefined {
    const { throughSeq, throughHash } = this.start();
    return seq === throughSeq ? throughHash : this.row(seq)?.hash;
  }

  lastSeq(): number {
    return this.#get<{ seq: number | null }>("SELECT max(seq) AS seq FROM journal")?.seq ?? 0;
  }

  /** Each page is a query of its own, so that a long audit blocks neither the gates nor the event loop. */
  async *rows({ after = this.start().throughSeq, holding = "", onProgress }: Span = {}): AsyncGenerator<Row> {
    const last = this.lastSeq();
    for (let seq = after; seq < last; await nextTurn()) {
      const page = this.#page(seq, last, holding);
      seq = page.at(-1)?.seq ?? last;
      yield* page;
      onProgress?.({ done: seq - after, total: last - after });
    }
  }

  revision(digest: string): Policy {
    return readRevision(this.#state, digest);
  }

  viewText(digest: string): string | undefined {
    return this.#get<{ body: string }>("SELECT body FROM views WHERE digest = ?", digest)?.body;
  }

  /** `null` unless the folder ships its journal. */
  shipped(): Shipped | null {
    return JSON.parse(this.#fact(SHIPPED) ?? "null");
  }

  close(): void {
    this.#connection.close();
  }

  get #file(): string {
    return join(this.#state, DATABASE_FILE_NAME);
  }

  #fact(key: string): string | undefined {
    return this.#get<{ value: string }>("SELECT value FROM facts WHERE key = ?", key)?.value;
  }

  #requireOk(sql: string, ...values: unknown[]): void {
    const found = this.#get<{ found: string }>(sql, ...values)?.found;
    if (found !== "ok") throw damaged(`${this.#file} is corrupt (${found?.split("\n", 2).at(-1)}).`);
  }

  #page(after: number, last: number, holding: string): Row[] {
    const sql = "SELECT * FROM journal WHERE seq > ? AND seq <= ? AND instr(body, ?) ORDER BY seq";
    return this.#query(sql, (statement) => {
      const page: Row[] = [];
      let characters = 0;
      for (const row of statement.iterate(after, last, holding) as Iterable<Row>) {
        characters += row.body.length;
        if (page.push(row) >= PAGE_ROWS || characters >= PAGE_CHARACTERS) break;
      }
      return page;
    });
  }

  #get<Found>(sql: string, ...values: unknown[]): Found | undefined {
    return this.#query(sql, (statement) => statement.get(...values) as Found | undefined);
  }

  #query<Found>(sql: string, use: (statement: Statement) => Found): Found {
    const { database } = this.#connection;
    if (!database.open) throw new SallyportError("gate-closed", "The audit is closed.");
    try {
      return use(cached(this.#statements, sql, () => database.prepare(sql)));
    } catch (error) {
      throw databaseFailure(this.#file, error);
    }
  }
}
