import { codeOf } from "../../errno.js";
import { chainHash } from "../../store/journal.js";
import type { Archive } from "../archive.js";
import { History } from "../history.js";
import { parseOrNull } from "../record.js";
import { openFaults } from "../recovery/open-faults.js";
import type { Row, Span } from "../source.js";
import type { DocumentName } from "./documents.js";
import type { ChainStart, Head } from "./remote-gate.js";

/** A batch is read and sent between two turns of a gate's event loop, so it is small. */
const BATCH_ROWS: number = 256;
const BATCH_CHARACTERS: number = 1024 * 1024;

type Link = Pick<Head, "seq" | "hash">;

/** A state folder's journal, as a shipper compares it with the database's. */
export class LocalJournal {
  readonly archive: Archive;
  /** Ends a long read once the signal has aborted. */
  readonly #onProgress: Span["onProgress"];
  #firstFault: Promise<number | undefined> | undefined;

  constructor(archive: Archive, signal: AbortSignal | undefined) {
    this.archive = archive;
    this.#onProgress = () => signal?.throwIfAborted();
  }

  /** The records that follow from `head` without a break, up to a bound. */
  async batchAfter(head: Link): Promise<Row[]> {
    const batch: Row[] = [];
    let characters = 0;
    for await (const row of this.#rows(head.seq)) {
      if (!follows(batch.at(-1) ?? head, row)) break;
      characters += row.body.length;
      if (batch.push(row) >= BATCH_ROWS || characters >= BATCH_CHARACTERS) break;
    }
    return batch;
  }

  async next(after: number, holding?: string): Promise<Row | undefined> {
    for await (const row of this.#rows(after, holding)) return row;
    return undefined;
  }

  /** The number of the last record that is also among `hashes`, which come newest first. */
  async lastShared(hashes: AsyncIterable<Link>): Promise<number> {
    const { throughSeq } = this.archive.start();
    for await (const { seq, hash } of hashes) {
      if (seq <= throughSeq) break;
      if (this.archive.row(seq)?.hash === hash) return seq;
    }
    return throughSeq;
  }

  /** For a chain that holds what follows record `seq`. */
  async startAfter(seq: number): Promise<ChainStart> {
    const { throughSeq, carried } = this.archive.start();
    const history = new History(carried);
    let previous: Link = { seq, hash: this.archive.hashAt(seq) ?? null };
    for await (const row of this.#rows(throughSeq)) {
      if (row.seq > seq) {
        if (!follows(previous, row)) previous = { seq: row.seq - 1, hash: null };
        break;
      }
      const record = parseOrNull(row.body);
      if (record !== null) history.apply(record);
    }
    this.archive.requireStart(throughSeq);
    return { afterSeq: previous.seq, afterHash: previous.hash, carried: history };
  }

  /** The first break in the chain that no recovery has recorded. */
  firstFault(): Promise<number | undefined> {
    this.#firstFault ??= this.#findFault();
    return this.#firstFault;
  }

  /** `undefined` if it is lost. Its records are shipped all the same, and verifying names them. */
  document({ kind, digest }: DocumentName): string | undefined {
    try {
      if (kind === "view") return this.archive.view(digest) && this.archive.viewText(digest);
      const { digest: _digest, ...policy } = this.archive.revision(digest);
      return JSON.stringify(policy);
    } catch (error) {
      if (codeOf(error) === "state-corrupt") return undefined;
      throw error;
    }
  }

  /** Hashing alone is much faster than verifying, and nearly always enough. */
  async #findFault(): Promise<number | undefined> {
    const { throughSeq, throughHash } = this.archive.start();
    let previous: Link = { seq: throughSeq, hash: throughHash };
    for await (const row of this.#rows(throughSeq)) {
      if (!follows(previous, row)) {
        const faults = await openFaults(this.archive, this.#onProgress);
        return faults.find(({ kind }) => kind !== "unreplayable")?.seq ?? undefined;
      }
      previous = row;
    }
    return undefined;
  }

  #rows(after: number, holding?: string): AsyncGenerator<Row> {
    return this.archive.rows({ after, holding, onProgress: this.#onProgress });
  }
}

function follows({ seq, hash }: Link, row: Row): boolean {
  return row.seq === seq + 1 && (hash === null || chainHash(hash, row.seq, row.body) === row.hash);
}
