import { SallyportError } from "../../errors.js";
import type { GateIdentity } from "../../store/transactions/shipping.js";
import type { Row } from "../source.js";
import type { Conflict } from "./conflicts.js";
import type { FleetDatabase } from "./database.js";
import { type DocumentName, keyOf } from "./documents.js";

const PAGE_ROWS: number = 1000;

/** The end of a gate's last chain. `hash` is `null` if that is empty, and begins after a lost record. */
export interface Head {
  readonly chain: number;
  readonly seq: number;
  readonly hash: string | null;
}

export interface ChainStart {
  readonly afterSeq: number;
  readonly afterHash: string | null;
  readonly carried: unknown;
}

/** One gate's rows, as its writer sees them. Each write is one statement, so it is done whole or not at all. */
export class RemoteGate {
  readonly id: string;
  readonly #database: FleetDatabase;

  constructor(database: FleetDatabase, id: string) {
    this.id = id;
    this.#database = database;
  }

  /** The gate of this name, if any, that has already shipped this very record. */
  static async holding(
    database: FleetDatabase,
    name: string | null,
    { seq, hash }: Row,
  ): Promise<string | undefined> {
    const sql = `SELECT gate FROM sallyport_gates JOIN sallyport_chains chains USING (gate)
      WHERE name IS NOT DISTINCT FROM $1 AND $3 =
        (SELECT hash FROM sallyport_records WHERE gate = chains.gate AND chain = chains.chain AND seq = $2)`;
    return (await database.get<{ gate: string }>(sql, name, seq, hash))?.gate;
  }

  async register({ name }: GateIdentity): Promise<void> {
    const insert = "INSERT INTO sallyport_gates (gate, name) VALUES ($1, $2) ON CONFLICT DO NOTHING";
    await this.#database.all(insert, this.id, name);
    if (await this.#database.get("SELECT 1 FROM sallyport_gates WHERE gate = $1", this.id)) return;
    const message = `In the database at ${this.#database.place}, gate ${this.id} belongs to another login.`;
    throw new SallyportError("fleet-unusable", message);
  }

  head(): Promise<Head | undefined> {
    const sql = `SELECT chain, coalesce(seq, after_seq) AS seq, coalesce(hash, after_hash) AS hash
      FROM sallyport_chains chains LEFT JOIN LATERAL (SELECT seq, hash FROM sallyport_records
        WHERE gate = $1 AND chain = chains.chain ORDER BY seq DESC LIMIT 1) last ON true
      WHERE gate = $1 ORDER BY chain DESC LIMIT 1`;
    return this.#database.get(sql, this.id);
  }

  /** Every hash that it has, newest first. */
  async *hashes(): AsyncGenerator<Pick<Row, "seq" | "hash">> {
    const chains = await this.#database.all<Head>(
      "SELECT chain, after_seq AS seq, after_hash AS hash FROM sallyport_chains WHERE gate = $1 ORDER BY chain DESC",
      this.id,
    );
    const sql = `SELECT seq, hash FROM sallyport_records WHERE gate = $1 AND chain = $2 AND seq < $3
      ORDER BY seq DESC LIMIT ${PAGE_ROWS}`;
    for (const { chain, seq, hash } of chains) {
      for (let before: number | undefined = Number.MAX_SAFE_INTEGER; before !== undefined; ) {
        const page: Row[] = await this.#database.all(sql, this.id, chain, before);
        yield* page;
        before = page.at(-1)?.seq;
      }
      if (hash !== null) yield { seq, hash };
    }
  }

  async beginChain(chain: number, { afterSeq, afterHash, carried }: ChainStart): Promise<void> {
    const sql =
      "INSERT INTO sallyport_chains (gate, chain, after_seq, after_hash, carried) VALUES ($1, $2, $3, $4, $5)";
    await this.#database.all(sql, this.id, chain, afterSeq, afterHash, JSON.stringify(carried ?? null));
  }

  async lacking(names: readonly DocumentName[]): Promise<DocumentName[]> {
    const wanted = new Map(names.map((name) => [keyOf(name), name]));
    if (wanted.size === 0) return [];
    const sql = `SELECT kind, digest FROM sallyport_documents
      WHERE gate = $1 AND kind IN ('policy', 'view') AND digest = ANY($2)`;
    const digests = Array.from(wanted.values(), ({ digest }) => digest);
    for (const name of await this.#database.all<DocumentName>(sql, this.id, digests))
      wanted.delete(keyOf(name));
    return [...wanted.values()];
  }

  async addDocument({ kind, digest }: DocumentName, body: string): Promise<void> {
    const sql =
      "INSERT INTO sallyport_documents (gate, kind, digest, body) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
    await this.#database.all(sql, this.id, kind, digest, body);
  }

  async append(chain: number, rows: readonly Row[]): Promise<void> {
    const tuples = rows.map((_, at) => `($1, $2, $${3 * at + 3}, $${3 * at + 4}, $${3 * at + 5})`);
    await this.#database.all(
      `INSERT INTO sallyport_records (gate, chain, seq, hash, body) VALUES ${tuples.join(", ")}`,
      this.id,
      chain,
      ...rows.flatMap(({ seq, hash, body }) => [seq, hash, body]),
    );
  }

  async report({ kind, seq }: Conflict): Promise<void> {
    const sql =
      "INSERT INTO sallyport_conflicts (gate, kind, seq) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    await this.#database.all(sql, this.id, kind, seq);
  }
}
