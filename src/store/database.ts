import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type Sqlite from "better-sqlite3";
import { databaseFailure, isBusy } from "./failure.js";
import { formatOf, MIGRATIONS, migrate } from "./migrations.js";
import { DATABASE_FILE_NAME } from "./open-named.js";
import { openSqlite } from "./sqlite.js";

const LOCK_TIMEOUT_MS: number = 10_000;
/** While other processes keep committing, the lock is only in demand, and is waited for this much longer. */
const BUSY_TIMEOUT_MS: number = 50_000;
/** Many that ask often would take the processor from the one that holds the lock. */
const MAX_RETRY_PAUSE_MS: number = 128;

/** `FULL` survives a power cut; `NORMAL` survives the death of the process. */
export type Durability = "FULL" | "NORMAL";

/** SQLite shared by many processes. Waiting for its lock never blocks the event loop. */
export class Database {
  readonly #connection: Sqlite.Database;
  readonly #statements: Map<string, Sqlite.Statement> = new Map();
  #afterCommit: (() => void)[] = [];
  #durability: Durability | null = null;
  #lastInLine: Promise<unknown> = Promise.resolve();

  private constructor(connection: Sqlite.Database) {
    this.#connection = connection;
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
  locked<T>(durability: Durability, work: () => T): Promise<T> {
    const deadlineMs = deadline();
    const turn = this.#lastInLine.then(() =>
      whenFree(
        this.#connection.name,
        deadlineMs,
        () => {
          if (durability !== this.#durability) this.#connection.exec(`PRAGMA synchronous = ${durability}`);
          this.#durability = durability;
          return this.#transact("BEGIN IMMEDIATE", work);
        },
        () => this.get<{ data_version: number }>("PRAGMA data_version")?.data_version,
      ),
    );
    this.#lastInLine = turn.catch(() => {});
    return turn;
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
    return this.#prepared(sql).run(...values).changes;
  }

  get<Row>(sql: string, ...values: unknown[]): Row | undefined {
    return this.#prepared(sql).get(...values) as Row | undefined;
  }

  all<Row>(sql: string, ...values: unknown[]): Row[] {
    return this.#prepared(sql).all(...values) as Row[];
  }

  async close(): Promise<void> {
    await this.#lastInLine;
    this.#connection.close();
  }

  #transact<T>(begin: string, work: () => T): T {
    this.run(begin);
    try {
      const result = work();
      this.run("COMMIT");
      for (const tidy of this.#afterCommit) tryTo(tidy);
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

/** For what must not change a transaction's answer by failing. */
function tryTo(extra: () => unknown): unknown {
  try {
    return extra();
  } catch {
    return undefined;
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
      seen = commits === undefined ? undefined : (tryTo(commits) ?? before);
      if (before !== undefined && before !== seen)
        giveUpAtMs = Math.min(deadline(), deadlineMs + BUSY_TIMEOUT_MS);
      if (performance.now() > giveUpAtMs) throw databaseFailure(file, error);
    }
    await sleep(1 + Math.random() * pauseMs);
  }
}
