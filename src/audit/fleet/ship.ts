// One round of shipping. The database says where to go on, so a round may fail at any point and be repeated.
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { SallyportError } from "../../errors.js";
import type { Store } from "../../store/store.js";
import {
  fixGateIdentity,
  type GateIdentity,
  gateIdentity,
  keepUnshipped,
  noteShipped,
  replaceGateIdentity,
} from "../../store/transactions/shipping.js";
import { Archive } from "../archive.js";
import { parseOrNull } from "../record.js";
import type { Row } from "../source.js";
import { breakText, labelOf } from "./chains.js";
import { type Conflict, conflictText } from "./conflicts.js";
import { type FleetDatabase, SQLSTATE, sqlStateOf, withDatabase } from "./database.js";
import { documentsNamed } from "./documents.js";
import { LocalJournal } from "./local-journal.js";
import { type Head, RemoteGate } from "./remote-gate.js";
import { ensureTables } from "./schema.js";
import type { Shipment } from "./types.js";

export interface RoundOptions {
  readonly to: string;
  readonly gate?: string | undefined;
  readonly anew?: boolean | undefined;
  /** Also hash the whole journal again, which finds an edit that left the hashes alone. */
  readonly isThorough: boolean;
  readonly signal?: AbortSignal | undefined;
  /** Called after each batch that the database has committed. */
  readonly onBatch?: (shipped: number, left: number) => void;
}

/** Ships at least all that the journal held when the round began. */
export async function shipRound(store: Store, options: RoundOptions): Promise<Shipment> {
  const { to, signal } = options;
  await keepUnshipped(store);
  const archive = new Archive(store.folder);
  const local = new LocalJournal(archive, signal);
  const run = async (database: FleetDatabase): Promise<Shipment> => {
    await ensureTables(database);
    const gate = await (options.anew ? renew : identify)(store, local, database, options.gate ?? null);
    return new Round(store, local, database, gate, options).run();
  };
  return withDatabase(to, run, signal).finally(() => archive.close());
}

/** A folder may have lost its identity to damage, or be a copy from before it had one. Its records still tell. */
async function identify(
  store: Store,
  local: LocalJournal,
  database: FleetDatabase,
  name: string | null,
): Promise<GateIdentity> {
  const known = await gateIdentity(store);
  if (known !== null) return known;
  // Two gates can write the same probe record, but a decision has a random id.
  const decision = await local.next(local.archive.start().throughSeq, '"kind":"decision"');
  const id = (decision && (await RemoteGate.holding(database, name, decision))) ?? randomUUID();
  return fixGateIdentity(store, { id, name });
}

/** The new gate begins after the last record that it shares with the old one, so that none is there twice. */
async function renew(
  store: Store,
  local: LocalJournal,
  database: FleetDatabase,
  name: string | null,
): Promise<GateIdentity> {
  const old = await identify(store, local, database, name);
  const gate = { id: randomUUID(), name: name ?? old.name };
  const left = new RemoteGate(database, old.id);
  const [head, shared] = [await left.head(), await local.lastShared(left.hashes())];
  // Otherwise this would be a way to rewrite a journal unseen.
  if (head !== undefined && head.seq > shared)
    await left.report({ kind: (await local.next(shared)) ? "rewritten" : "cut", seq: shared + 1 });
  const start = await local.startAfter(shared);
  const remote = new RemoteGate(database, gate.id);
  await store.database.flush();
  await remote.register(gate);
  await remote.beginChain(1, start);
  await replaceGateIdentity(store, gate);
  return gate;
}

class Round {
  readonly #store: Store;
  readonly #local: LocalJournal;
  readonly #remote: RemoteGate;
  readonly #gate: GateIdentity;
  readonly #options: RoundOptions;
  readonly #notices: string[] = [];
  readonly #lastSeq: number;
  #shipped: number = 0;

  constructor(
    store: Store,
    local: LocalJournal,
    database: FleetDatabase,
    gate: GateIdentity,
    options: RoundOptions,
  ) {
    this.#store = store;
    this.#local = local;
    this.#remote = new RemoteGate(database, gate.id);
    this.#gate = gate;
    this.#options = options;
    this.#lastSeq = local.archive.lastSeq();
  }

  async run(): Promise<Shipment> {
    const [gate, { gate: wanted, isThorough }] = [labelOf(this.#gate), this.#options];
    if (wanted !== undefined && wanted !== this.#gate.name)
      this.#notices.push(`This folder first shipped as ${gate}, and keeps that name.`);
    let through: number | null = null;
    while (through === null) {
      through = await this.#step().catch((error) => {
        // Another shipper of this folder came first.
        if (sqlStateOf(error) === SQLSTATE.duplicate) return null;
        throw error;
      });
    }
    const fault = isThorough ? await this.#local.firstFault() : undefined;
    if (fault !== undefined) await this.#refuse({ kind: "broken", seq: fault });
    return { gate, gateId: this.#gate.id, shipped: this.#shipped, through, notices: this.#notices };
  }

  /** Gives the number of the database's last record once the round is done. */
  async #step(): Promise<number | null> {
    const { archive } = this.#local;
    // In this order, since what another shipper sends meanwhile may also be pruned meanwhile.
    const { throughSeq } = archive.start();
    const head = await this.#remote.head();
    if (head === undefined) await this.#remote.register(this.#gate);
    if (head === undefined || head.seq < throughSeq) return this.#beginChain(head, throughSeq);

    const batch = await this.#local.batchAfter(head);
    const last = batch.at(-1);
    if (last !== undefined) {
      await this.#send(head.chain, batch);
      await noteShipped(this.#store, last);
      this.#options.onBatch?.(this.#shipped, Math.max(0, this.#lastSeq - last.seq));
      return last.seq >= this.#lastSeq ? last.seq : null;
    }
    if (head.hash !== null && archive.hashAt(head.seq) === head.hash && head.seq >= this.#lastSeq) {
      await noteShipped(this.#store, { seq: head.seq, hash: head.hash });
      return head.seq;
    }
    return this.#crossBreak(head, throughSeq);
  }

  async #send(chain: number, batch: readonly Row[]): Promise<void> {
    for (const name of await this.#remote.lacking(batch.flatMap(({ body }) => documentsNamed(body)))) {
      const body = this.#local.document(name);
      if (body !== undefined) await this.#remote.addDocument(name, body);
    }
    // A record that a power cut took back would look like a rewritten journal.
    await this.#store.database.flush();
    await this.#remote.append(chain, batch);
    this.#shipped += batch.length;
  }

  /** The journal does not go on from the database's head. Only a recovery may be the cause. */
  async #crossBreak(head: Head, throughSeq: number): Promise<null> {
    const shared = await this.#local.lastShared(this.#remote.hashes());
    const next = await this.#local.next(shared);
    const fault = await this.#local.firstFault();
    const link = { seq: shared, hash: this.#local.archive.hashAt(shared) ?? "" };
    const isLinked = (await this.#local.batchAfter(link)).length > 0;
    // Neither another shipper nor a pruning must pass for a conflict.
    const isSame = isDeepStrictEqual(await this.#remote.head(), head);
    if (!isSame || this.#local.archive.start().throughSeq !== throughSeq) return null;
    if (fault !== undefined) return this.#refuse({ kind: "broken", seq: fault });
    if (next === undefined) return this.#refuse({ kind: "cut", seq: shared + 1 });
    if (isLinked && !followsLoss(next)) return this.#refuse({ kind: "rewritten", seq: shared + 1 });
    return this.#beginChain(head, shared);
  }

  async #beginChain(head: Head | undefined, after: number): Promise<null> {
    const start = await this.#local.startAfter(after);
    await this.#store.database.flush();
    await this.#remote.beginChain((head?.chain ?? 0) + 1, start);
    if (head !== undefined) this.#notices.push(breakText(head.seq, start));
    return null;
  }

  /** An auditor may never see this gate's output, so the database is told too. */
  async #refuse(conflict: Conflict): Promise<never> {
    const told = await this.#remote.report(conflict).then(
      () => "The database keeps what it has, and now records this conflict.",
      (error: Error) => `The conflict could not be recorded. ${error.message}`,
    );
    const wayOut =
      conflict.kind === "broken"
        ? "`sallyport audit verify` says more, and `sallyport audit recover` lets shipping go on."
        : "To go on as a new gate, run `sallyport audit ship --anew`.";
    const message = `The journal of gate ${labelOf(this.#gate)} ${conflictText(conflict)}.`;
    throw new SallyportError("fleet-conflict", `${message} ${told} ${wayOut}`);
  }
}

function followsLoss({ body }: Row): boolean {
  const record = parseOrNull(body);
  return record?.kind === "recovery" && record.incomplete.includes("journal");
}
