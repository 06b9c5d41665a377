import { SallyportError } from "../../errors.js";
import { deepFreeze } from "../../freeze.js";
import { digestOf } from "../../policy/digest.js";
import type { Policy } from "../../policy/types.js";
import { cached, type Row, Source, type Span, type Start } from "../source.js";
import type { OfGate, Progress } from "../types.js";
import { type Chain, labelOf } from "./chains.js";
import type { FleetDatabase } from "./database.js";
import { type DocumentName, documentsNamed, keyOf } from "./documents.js";
import type { FleetOptions } from "./types.js";

const PAGE_ROWS: number = 256;
const PAGE_BYTES: number = 4 * 1024 * 1024;

/** A range of numbers, not a LIMIT, so that no plan can read the rest of the chain for each page. */
const PAGE: string = `
  WITH first AS (SELECT seq FROM sallyport_records WHERE gate = $1 AND chain = $2 AND seq > $3 ORDER BY seq LIMIT 1)
  SELECT seq, hash, CASE WHEN strpos(body, $5) > 0 THEN body END AS body FROM (
    SELECT seq, hash, body, sum(octet_length(body)) OVER (ORDER BY seq) - octet_length(body) AS before
    FROM sallyport_records WHERE gate = $1 AND chain = $2
      AND seq BETWEEN (SELECT seq FROM first) AND least((SELECT seq FROM first) + ${PAGE_ROWS - 1}, $4)
  ) page WHERE before < ${PAGE_BYTES} ORDER BY seq`;

/** One chain of one gate, in a fleet's database. */
export class ChainSource extends Source {
  override readonly origin: Required<OfGate>;
  override readonly isFirstUnlinked: boolean;
  readonly chain: Chain;
  readonly #database: FleetDatabase;
  readonly #carried: unknown;
  /** How far the whole fleet is read when this chain begins. */
  readonly #before: Progress;
  readonly #onUnreadable: FleetOptions["onUnreadable"];
  readonly #documents: Map<string, { readonly body?: string }> = new Map();

  private constructor(
    database: FleetDatabase,
    chain: Chain,
    carried: unknown,
    before: Progress,
    onUnreadable: FleetOptions["onUnreadable"],
  ) {
    super();
    this.origin = { gate: labelOf(chain), gateId: chain.id };
    this.isFirstUnlinked = chain.afterHash === null;
    this.chain = chain;
    this.#database = database;
    this.#carried = carried;
    this.#before = before;
    this.#onUnreadable = onUnreadable;
  }

  /** One at a time, so that only one chain's policies and views are in memory. */
  static async *each(
    database: FleetDatabase,
    chains: readonly Chain[],
    onUnreadable: FleetOptions["onUnreadable"],
  ): AsyncGenerator<ChainSource> {
    const total = chains.reduce((sum, { afterSeq, lastSeq }) => sum + lastSeq - afterSeq, 0);
    const sql = "SELECT carried FROM sallyport_chains WHERE gate = $1 AND chain = $2";
    let done = 0;
    for (const chain of chains) {
      const found = await database.get<{ carried: unknown }>(sql, chain.id, chain.chain);
      yield new ChainSource(database, chain, found?.carried, { done, total }, onUnreadable);
      done += chain.lastSeq - chain.afterSeq;
    }
  }

  start(): Start {
    return {
      throughSeq: this.chain.afterSeq,
      throughHash: this.chain.afterHash ?? "",
      carried: this.#carried,
    };
  }

  firstSeq(): number {
    return this.chain.firstSeq;
  }

  async *rows({ after = this.chain.afterSeq, holding = "", onProgress }: Span = {}): AsyncGenerator<Row> {
    const { id, chain, afterSeq, lastSeq } = this.chain;
    for (let seq = after; seq < lastSeq; ) {
      const page = await this.#database.all<Row | { seq: number; body: null }>(
        PAGE,
        id,
        chain,
        seq,
        lastSeq,
        holding,
      );
      seq = page.at(-1)?.seq ?? lastSeq;
      for (const row of page) {
        if (row.body === null) continue;
        for (const name of documentsNamed(row.body)) {
          const found = this.#documents.get(keyOf(name)) ?? (await this.#fetch(name));
          cached(this.#documents, keyOf(name), () => found);
        }
        yield row;
      }
      onProgress?.({ done: this.#before.done + seq - afterSeq, total: this.#before.total });
    }
  }

  override attempt<Value>(seq: number, read: () => Value): Value | undefined {
    try {
      return read();
    } catch (error) {
      if (this.#onUnreadable === undefined) throw error;
      this.isIncomplete = true;
      this.#onUnreadable({ ...this.origin, seq });
      return undefined;
    }
  }

  protected revision(digest: string): Policy {
    const text = this.#documents.get(keyOf({ kind: "policy", digest }))?.body;
    if (text === undefined) throw new SallyportError("state-corrupt", "The policy that it names is missing.");
    const body = JSON.parse(text);
    if (digestOf(body) === digest) return deepFreeze({ ...body, digest });
    throw new SallyportError("state-corrupt", "The policy that it names is altered.");
  }

  protected viewText(digest: string): string | undefined {
    return this.#documents.get(keyOf({ kind: "view", digest }))?.body;
  }

  async #fetch({ kind, digest }: DocumentName): Promise<{ readonly body?: string }> {
    const sql = "SELECT body FROM sallyport_documents WHERE gate = $1 AND kind = $2 AND digest = $3";
    return (await this.#database.get<{ body: string }>(sql, this.chain.id, kind, digest)) ?? {};
  }
}
