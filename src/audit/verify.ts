import { messageOf } from "../errors.js";
import { chainHash } from "../store/journal.js";
import type { Archive, Row, Span } from "./archive.js";
import { parseOrNull } from "./record.js";
import type { Fault, Verification } from "./types.js";

const MAX_FAULTS: number = 100;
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
  archive: Archive,
  keptHead: string | undefined,
  onProgress: Span["onProgress"],
): Promise<Verification> {
  const { throughSeq, throughHash } = archive.start();
  const faults: Fault[] = [];
  const breaks: Break[] = [];
  const missing = new Set<string>();
  let previous = { seq: throughSeq, hash: throughHash };
  let [records, shift, unjudged] = [0, 0, 0];
  let hasKeptHead = keptHead === undefined || keptHead === throughHash;

  const judge = (row: Row): void => {
    const place = row.seq + shift;
    if (row.seq !== previous.seq + 1) {
      faults.push(removed(previous.seq + 1, row.seq - previous.seq - 1));
    } else if (chainHash(previous.hash, place, row.body) === row.hash) {
      const cause = whatIsMissing(archive, row);
      if (cause !== null && !missing.has(cause))
        faults.push({ kind: "unreplayable", seq: row.seq, message: `Record ${row.seq}: ${cause}` });
      if (cause !== null) missing.add(cause);
    } else {
      const by = renumbering(archive, row.seq, shift);
      // Inserted records with valid hashes have already passed, and this is the first original one after them.
      const before = by < 0 ? archive.row(row.seq + by - 1) : undefined;
      const wasPassed = by < 0 && chainHash(before?.hash ?? throughHash, place + by, row.body) === row.hash;
      if (by === 0) breaks.push({ row, previousHash: previous.hash, place });
      else faults.push(by > 0 ? removed(row.seq, by) : inserted(wasPassed ? row.seq + by : row.seq, -by));
      shift += by;
      unjudged = wasPassed ? 0 : Math.max(0, -by);
    }
  };

  for await (const row of archive.rows({ after: throughSeq, onProgress })) {
    if (unjudged > 0) unjudged -= 1;
    else if (faults.length + breaks.length < MAX_FAULTS) judge(row);
    // A row with a wrong hash still counts as the head: it is reported as a fault anyway.
    hasKeptHead ||= row.hash === keptHead;
    previous = row;
    records += 1;
  }
  archive.requireStart(throughSeq);
  const firstSeq = archive.firstSeq();
  if (firstSeq < 1) faults.push(inserted(firstSeq, 1));
  faults.push(...explain(breaks));
  faults.sort((left, right) => (left.seq ?? 0) - (right.seq ?? 0));
  if (!hasKeptHead) {
    const message =
      "No record has the given head: the tail was cut, the chain rewritten, or that record pruned.";
    faults.push({ kind: "head-missing", seq: null, message });
  }
  return { ok: faults.length === 0, records, head: previous.hash, prunedThrough: throughSeq, faults };
}

/** By how much the rows after `seq` were renumbered, beyond `shift`. Positive: records were removed. */
function renumbering(archive: Archive, seq: number, shift: number): number {
  const follows = (at: number, by: number): boolean => {
    const [before, row] = [archive.row(at - 1), archive.row(at)];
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

function whatIsMissing(archive: Archive, { body }: Row): string | null {
  const record = parseOrNull(body);
  if (record === null) return "It cannot be read.";
  if (record.kind !== "decision") return null;
  try {
    const { view } = record.observation.evidence;
    archive.policyOf(record);
    if ("found" in view) archive.view(view.found);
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
