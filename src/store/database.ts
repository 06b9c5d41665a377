import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type Sqlite from "better-sqlite3";
import { orNull } from "../errors.js";
import { type Pace, pacer } from "../pace.js";
import { ChangeFeed } from "./change-feed.js";
import { databaseFailure, isBusy } from "./failure.js";
import { stateFailure } from "./folder.js";
import { formatOf, MIGRATIONS, migrate } from "./migrations.js";
import { DATABASE_FILE_NAME } from "./open-named.js";
import { openSqlite } from "./sqlite.js";
import { MAX_WAL_BYTES, WriteAheadLog } from "./wal.js";

const LOCK_TIMEOUT_MS: number = 10_000;
/** While other processes keep committing, the lock is only in demand, and is waited for this much longer. */
const BUSY_TIMEOUT_MS: number = 50_000;
/** Many that ask often would take the processor from the one that holds the lock. */
const MAX_RETRY_PAUSE_MS: number = 128;
const PAGE_BYTES: number = 4096;

/** `FULL` survives a power cut; `NORMAL` survives the death of the process. */
export type Durability = "FULL" | "NORMAL";

/** SQLite shared by many processes. Waiting for its lock, or for the disk, never blocks the event loop. */
export class Database {
  readonly changes: ChangeFeed = new ChangeFeed();
  readonly #connection: Sqlite.Database;
  readonly #log: WriteAheadLog;
  readonly #pace: Pace = pacer();
  readonly #statements: Map<string, Sqlite.Statement> = new Map();
  #afterCommit: (() => void)[] = [];
  #rowsChanged: number = 0;
  #lastWriteMs: number = 0;
  #lastInLine: Promise<unknown> = Promise.resolve();
  #closed: Promise<void> | undefined;

  private constructor(connection: Sqlite.Database) {
    // SQLite restarts the log itself only if our worker keeps failing.
    this.#connection =
      connection.exec(`PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = ${MAX_WAL_BYTES};
      PRAGMA wal_autocheckpoint = ${(4 * MAX_WAL_BYTES) / PAGE_BYTES}`);
    this.#log = new WriteAheadLog(connection.name);
  }

  static open(state: string): Promise<Database> {
    const file = join(state, DATABASE_FILE_NAME);
    return whenFree(file, deadline(), () => {
      const connection = openSqlite(file, { timeout: 0 });
      try {
        const format = formatOf(connection);
        connection.pragma("journal_mode = WAL");
        if (format < MIGRATIONS.length) migrate(connection);
        return new Database(connection);
      } catch (error) {
        connection.close();
        throw error;
      }
    });
  }

  /** Runs `work` once, under the write lock. Calls from this process take the lock in the order they came. */
  async locked<T>(durability: Durability, work: () => T): Promise<T> {
    const arrivedMs = performance.now();
    // Time behind our own writes, while they make progress, does not count.
    const deadlineMs = (): number => Math.max(arrivedMs, this.#lastWriteMs) + LOCK_TIMEOUT_MS;
    const commits = (): unknown => this.get<{ data_version: number }>("PRAGMA data_version")?.data_version;
    const turn = this.#lastInLine
      .then(this.#pace)
      .then(() => whenFree(this.#connection.name, deadlineMs(), () => this.#write(work), commits));
    this.#lastInLine = turn.then(() => this.#log.restartIfLong()).catch(() => {});
    const { result, hasChanged } = await turn;
    if (hasChanged && durability === "FULL") await this.flush();
    return result;
  }

  /** Waits until every commit so far, of any process, would survive a power cut. */
  flush(): Promise<void> {
    const action = `A change to ${this.#connection.name} may take effect, but could not be flushed to disk`;
    return this.#log.flush().catch((error) => Promise.reject(stateFailure(action, error)));
  }

  /** Runs `work` on one consistent snapshot, without the lock. */
  reading<T>(work: () => T): Promise<T> {
    return whenFree(this.#connection.name, deadline(), () => this.#transact("BEGIN", work));
  }

  /** For tidying that a rollback could not undo. It is dropped if this transaction fails, and may itself fail unheard. */
  afterCommit(tidy: () => void): void {
    this.#afterCommit.push(tidy);
  }

  run(sql: string, ...values: unknown[]): number {
    const { changes } = this.#prepared(sql).run(...values);
    this.#rowsChanged += changes;
    return changes;
  }

  get<Row>(sql: string, ...values: unknown[]): Row | undefined {
    return this.#prepared(sql).get(...values) as Row | undefined;
  }

  all<Row>(sql: string, ...values: unknown[]): Row[] {
    return this.#prepared(sql).all(...values) as Row[];
  }

  close(): Promise<void> {
    this.#closed ??= this.#lastInLine.then(() => this.#log.close()).then(() => void this.#connection.close());
    return this.#closed;
  }

  #write<T>(work: () => T): { result: T; hasChanged: boolean } {
    // SQLite flushes a log's header so that frames from before a restart cannot come back. An empty log has none.
    const isEmpty = this.#log.bytes === 0;
    const before = this.#rowsChanged;
    if (isEmpty) this.#connection.exec("PRAGMA synchronous = OFF");
    try {
      const result = this.#transact("BEGIN IMMEDIATE", () => {
        if (isEmpty && this.#log.bytes > 0) throw Object.assign(new Error("busy"), { code: "SQLITE_BUSY" });
        return work();
      });
      this.#lastWriteMs = performance.now();
      const hasChanged = this.#rowsChanged > before;
      if (hasChanged) this.changes.announce();
      return { result, hasChanged };
    } finally {
      if (isEmpty) this.#connection.exec("PRAGMA synchronous = NORMAL");
    }
  }

  #transact<T>(begin: string, work: () => T): T {
    this.run(begin);
    try {
      const result = work();
      this.run("COMMIT");
      for (const tidy of this.#afterCommit) orNull(tidy);
      return result;
    } finally {
      this.#afterCommit = [];
      if (this.#connection.inTransaction) this.run("ROLLBACK");
    }
  }

  #prepared(sql: string): Sqlite.Statement {
    const statement = this.#statements.get(sql) ?? this.#connection.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}

function deadline(): number {
  return performance.now() + LOCK_TIMEOUT_MS;
}

/** `commits` changes whenever another process commits. */
async function whenFree<T>(
  file: string,
  deadlineMs: number,
  attempt: () => T,
  commits?: () => unknown,
): Promise<T> {
  let [seen, giveUpAtMs]: [unknown, number] = [undefined, deadlineMs];
  for (let pauseMs = 1; ; pauseMs = Math.min(1.5 * pauseMs, MAX_RETRY_PAUSE_MS)) {
    try {
      return attempt();
    } catch (error) {
      if (!isBusy(error)) throw databaseFailure(file, error);
      const before = seen;
      seen = commits === undefined ? undefined : (orNull(commits) ?? before);
      if (before !== undefined && before !== seen)
        giveUpAtMs = Math.min(deadline(), deadlineMs + BUSY_TIMEOUT_MS);
      if (performance.now() > giveUpAtMs) throw databaseFailure(file, error);
    }
    await sleep(1 + Math.random() * pauseMs);
  }
}
