import type { Client } from "pg";
import { codeOf } from "../../errno.js";
import { messageOf, SallyportError } from "../../errors.js";

const CONNECT_TIMEOUT_MS: number = 5000;
const STATEMENT_TIMEOUT_MS: number = 10_000;
/** For a server that cannot even say that it gave up. */
const ANSWER_TIMEOUT_MS: number = 12_000;
const GOODBYE_TIMEOUT_MS: number = 200;
const BIGINT: number = 20;

export const SQLSTATE = { duplicate: "23505", noTable: "42P01", denied: "42501", diskFull: "53100" } as const;

/** One connection to a fleet's PostgreSQL. Every wait is bounded, and no error holds the URL. */
export class FleetDatabase {
  /** Such as "db:5432/fleet". */
  readonly place: string;
  readonly #client: Client;
  readonly #signal: AbortSignal | undefined;
  readonly #drop = (): void => void this.#client.connection.stream.destroy();
  #isClosed: boolean = false;

  private constructor(client: Client, signal: AbortSignal | undefined) {
    this.place = `${client.host}:${client.port}/${client.database}`;
    this.#client = client;
    this.#signal = signal;
    client.setTypeParser(BIGINT, Number);
    // A connection that breaks while idle fails its next query.
    client.on("error", () => {});
    signal?.addEventListener("abort", this.#drop);
  }

  /** `signal` drops the connection. */
  static async open(url: string, signal?: AbortSignal): Promise<FleetDatabase> {
    const { default: pg } = await import("pg");
    signal?.throwIfAborted();
    let database: FleetDatabase | undefined;
    try {
      const client = new pg.Client({
        connectionString: url,
        fallback_application_name: "sallyport",
        connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
        statement_timeout: STATEMENT_TIMEOUT_MS,
        query_timeout: ANSWER_TIMEOUT_MS,
      });
      database = new FleetDatabase(client, signal);
      await client.connect();
      return database;
    } catch (error) {
      await database?.close();
      throw failure(database?.place ?? "that URL", error);
    }
  }

  /** Without `values`, `sql` may hold several statements, which make one transaction. */
  async all<Row>(sql: string, ...values: unknown[]): Promise<Row[]> {
    if (this.#isClosed) throw new SallyportError("gate-closed", "The audit is closed.");
    try {
      return (await this.#client.query(sql, values)).rows;
    } catch (error) {
      throw failure(this.place, error);
    }
  }

  async get<Row>(sql: string, ...values: unknown[]): Promise<Row | undefined> {
    return (await this.all<Row>(sql, ...values))[0];
  }

  quoted(name: string): string {
    return this.#client.escapeIdentifier(name);
  }

  /** An open transaction is rolled back. */
  async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    const timer = setTimeout(this.#drop, GOODBYE_TIMEOUT_MS);
    await this.#client.end().catch(() => {});
    clearTimeout(timer);
    this.#signal?.removeEventListener("abort", this.#drop);
  }
}

export async function withDatabase<Value>(
  url: string,
  use: (database: FleetDatabase) => Promise<Value>,
  signal?: AbortSignal,
): Promise<Value> {
  const database = await FleetDatabase.open(url, signal);
  return use(database).finally(() => database.close());
}

export function sqlStateOf(error: unknown): string | undefined {
  return error instanceof SallyportError ? codeOf(error.cause) : undefined;
}

function failure(place: string, error: unknown): SallyportError {
  // A host with several addresses fails with no message of its own.
  const said = messageOf(error instanceof AggregateError ? error.errors[0] : error);
  // Only the code is kept: the driver's error may hold a record's text, or the URL.
  const options = { cause: Object.assign(new Error(said), { code: codeOf(error) }) };
  if (codeOf(error) === SQLSTATE.diskFull)
    return new SallyportError("fleet-full", `The database at ${place} is full: ${said}.`, options);
  const cause = /^(timeout expired|Query read timeout)$/.test(said)
    ? "it did not answer in time"
    : said.replace(/^SASL: .*client password must be .*/, "it asks for a password, and none was given");
  return new SallyportError("fleet-unusable", `Cannot use the database at ${place}: ${cause}.`, options);
}
