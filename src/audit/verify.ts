import { messageOf } from "../errors.js";
import { damaged } from "../store/failure.js";
import { chainHash } from "../store/journal.js";
import type { Gap, JournalRecord } from "../store/records.js";
import { Breaks, type Damage, gapBetween, lostRecords } from "./breaks.js";
import { parseOrNull } from "./record.js";
import { type Row, type Source, type Span, VIEW_MISSING } from "./source.js";
import type { Fault, Verification } from "./types.js";

export const MAX_FAULTS: number = 100;
/** The largest insertion or removal that is recognised as one when later records were renumbered. */
const MAX_SHIFT: number = 256;
const LOOK_AHEAD: number = 8;

/** A row that does not follow from the one before it. */
interface Break {
  readonly row: Row;
  readonly previousHash: string;
  /** The number that it should have been hashed with. */
  readonly place: number;
}

export async function verify(
  source: Source,
  keptHead: string | undefined,
  onProgress: Span["onProgress"],
  damage?: Damage,
  /** What the records up to this one lack is known, and must not hide the same lack in later ones. */
  acknowledgedSeq: number = 0,
): Promise<Verification> {
  const { throughSeq, throughHash } = source.start();
  const faults: Fault[] = [];
  const breaks: Break[] = [];
  const [gaps, intact, losses] = [[] as Gap[], [] as [number, number][], new Breaks(damage)];
  /** By cause, the first and the last record that it bears on. */
  const missing = new Map<string, readonly [first: number, last: number]>();
  let previous = { seq: throughSeq, hash: throughHash };
  let [records, shift, unjudged] = [0, 0, 0];
  let vouchedSeq = keptHead === throughHash ? throughSeq : null;

  /** Whether the row needs no closer look. */
  const judge = (row: Row): boolean => {
    const place = row.seq + shift;
    if (row.seq !== previous.seq + 1) {
      gaps.push(gapBetween(previous, row));
    } else if (
      chainHash(previous.hash, place, row.body) === row.hash ||
      (source.isFirstUnlinked && records === 0)
    ) {
      const record = parseOrNull(row.body);
      const cause = row.seq > acknowledgedSeq ? whatIsMissing(source, record) : null;
      if (cause !== null) missing.set(cause, [missing.get(cause)?.[0] ?? row.seq, row.seq]);
      if (record?.kind === "recovery") losses.add(row.seq, record);
      const last = intact.at(-1);
      if (last?.[1] === row.seq - 1) last[1] = row.seq;
      else intact.push([row.seq, row.seq]);
    } else return false;
    return true;
  };

  const judgeBroken = async (row: Row): Promise<void> => {
    // JSON has no such character, and a page that was zeroed has no other.
    if (row.body.includes("\0")) throw damaged(`Record ${row.seq} is partly zeroed.`);
    const [place, near] = [row.seq + shift, await rowsNear(source, row.seq)];
    const by = renumbering(near, row.seq, shift);
    // Inserted records with valid hashes have already passed, and this is the first original one after them.
    const before = by < 0 ? near.get(row.seq + by - 1) : undefined;
    const wasPassed = by < 0 && chainHash(before?.hash ?? throughHash, place + by, row.body) === row.hash;
    if (by === 0) breaks.push({ row, previousHash: previous.hash, place });
    else faults.push(by > 0 ? removed(row.seq, by) : inserted(wasPassed ? row.seq + by : row.seq, -by));
    shift += by;
    unjudged = wasPassed ? 0 : Math.max(0, -by);
  };

  for await (const row of source.rows({ after: throughSeq, onProgress })) {
    if (unjudged > 0) unjudged -= 1;
    else if (faults.length + breaks.length < MAX_FAULTS && !judge(row)) await judgeBroken(row);
    // A row with a wrong hash still counts as the head: it is reported as a fault anyway.
    if (row.hash === keptHead) vouchedSeq = row.seq;
    previous = row;
    records += 1;
  }
  source.requireStart(throughSeq);
  const firstSeq = source.firstSeq();
  if (firstSeq < 1) faults.push(inserted(firstSeq, 1));
  faults.push(...explain(breaks));
  const isOpen = (recovery: number): boolean => recovery > (vouchedSeq ?? 0);
  for (const gap of gaps) {
    const recovery = losses.ofGap(gap);
    if (recovery === undefined) faults.push(removed(gap.from, gap.to - gap.from + 1));
    else if (isOpen(recovery)) faults.push(lostRecords(gap));
  }
  for (const [cause, [seq, lastSeq]] of missing) {
    const recovery = cause === VIEW_MISSING ? losses.ofViews(lastSeq) : undefined;
    if (recovery === undefined || isOpen(recovery))
      faults.push({
        kind: recovery === undefined ? "unreplayable" : "lost",
        seq,
        message: `Record ${seq}: ${cause}`,
      });
  }
  faults.push(...losses.faults(vouchedSeq ?? 0, previous.seq));
  // Losses must not crowd out a sign of tampering.
  faults
    .sort((left, right) => Number(left.kind === "lost") - Number(right.kind === "lost"))
    .splice(MAX_FAULTS);
  faults.sort((left, right) => (left.seq ?? 0) - (right.seq ?? 0));
  if (keptHead !== undefined && vouchedSeq === null) {
    const message =
      "No record has the given head: the tail was cut, the chain rewritten, or that record pruned.";
    faults.push({ kind: "head-missing", seq: null, message });
  }
  const { recoveries } = losses;
  return {
    ok: faults.length === 0,
    records,
    head: previous.hash,
    prunedThrough: throughSeq,
    faults,
    intact,
    recoveries,
  };
}

async function rowsNear(source: Source, seq: number): Promise<Map<number, Row>> {
  const near = new Map<number, Row>();
  for await (const row of source.rows({ after: seq - MAX_SHIFT - 2 })) {
    if (row.seq > seq + MAX_SHIFT + 1) break;
    near.set(row.seq, row);
  }
  return near;
}

/** By how much the rows after `seq` were renumbered, beyond `shift`. Positive: records were removed. */
function renumbering(near: ReadonlyMap<number, Row>, seq: number, shift: number): number {
  const follows = (at: number, by: number): boolean => {
    const [before, row] = [near.get(at - 1), near.get(at)];
    return (
      before !== undefined &&
      row !== undefined &&
      chainHash(before.hash, at + shift + by, row.body) === row.hash
    );
  };
  const ahead = Array.from({ length: LOOK_AHEAD }, (_, step) => seq + step + 1);
  if (ahead.some((at) => follows(at, 0))) return 0;
  for (let by = 1; by <= MAX_SHIFT; by++) {
    if (follows(seq + 1, by)) return by;
    if (follows(seq + by + 1, -by) || follows(seq + by, -by)) return -by;
  }
  return 0;
}

/** A break is a reordering if the record that belongs there is found at another break. */
function explain(breaks: readonly Break[]): Fault[] {
  const belongsAt = (slot: Break, { row }: Break): boolean =>
    row !== slot.row &&
    [slot.row.hash, row.hash].includes(chainHash(slot.previousHash, slot.place, row.body));
  const moved = new Map(
    breaks.flatMap((slot) =>
      breaks.filter((other) => belongsAt(slot, other)).map((other) => [slot, other] as const),
    ),
  );
  const displaced = new Set([...moved.values()].map(({ row }) => row.seq));
  return breaks.flatMap((slot, index): Fault[] => {
    const { seq } = slot.row;
    const other = moved.get(slot)?.row.seq;
    if (other !== undefined)
      return [{ kind: "reordered", seq, message: `Record ${seq} was moved: it now stands at ${other}.` }];
    // A changed hash also breaks the record after it.
    const isEcho = breaks[index - 1]?.row.seq === seq - 1;
    if (displaced.has(seq) || isEcho) return [];
    const andNext = breaks[index + 1]?.row.seq === seq + 1 ? ", and the chain is broken after it too" : "";
    return [
      {
        kind: "edited",
        seq,
        message: `Record ${seq} does not match its hash: it was edited or forged${andNext}.`,
      },
    ];
  });
}

function whatIsMissing(source: Source, record: JournalRecord | null): string | null {
  if (record === null) return "It cannot be read. `sallyport audit recover` sets such records aside.";
  if (record.kind !== "decision") return null;
  try {
    const { view } = record.observation.evidence;
    source.policyOf(record);
    if ("found" in view) source.view(view.found);
    return null;
  } catch (error) {
    return messageOf(error);
  }
}

function removed(seq: number, howMany: number): Fault {
  return { kind: "removed", seq, message: `${count(howMany)} removed at ${seq}.` };
}

function inserted(seq: number, howMany: number): Fault {
  return { kind: "inserted", seq, message: `${count(howMany)} inserted at ${seq}.` };
}

function count(records: number): string {
  return records === 1 ? "A record was" : `${records} records were`;
}
