// What `verify` makes of records that a damaged database has lost.
import { sha256 } from "../policy/digest.js";
import { someOf } from "../printable.js";
import type { Gap, RecoveryRecord } from "../store/records.js";
import type { Row } from "./source.js";
import type { Fault, Recovered } from "./types.js";

/** Damage that the file still has. */
export interface Damage {
  readonly message: string;
  /** The tables that may lack rows. */
  readonly incomplete: readonly string[];
}

/** No hash ties the two sides of a gap together, so its seal does. */
export function gapBetween(previous: Pick<Row, "seq" | "hash">, next: Row): Gap {
  return {
    from: previous.seq + 1,
    to: next.seq - 1,
    seal: sha256(`${previous.hash}\n${next.hash}\n${next.body}`),
  };
}

export function spanText([from, to]: readonly [number, number]): string {
  return from === to ? `${from}` : `${from} to ${to}`;
}

/** A loss stays a fault until the head that is given vouches for the recovery that recorded it. */
export class Breaks {
  readonly recoveries: Recovered[] = [];
  readonly #damage: Damage | undefined;
  /** The first recovery that recorded each. */
  readonly #declared: Map<string, number> = new Map();

  constructor(damage: Damage | undefined) {
    this.#damage = damage;
  }

  add(seq: number, { atMs, setAside, gaps, incomplete }: RecoveryRecord): void {
    this.recoveries.push({ seq, atMs, setAside, lost: gaps.map(({ from, to }) => [from, to]), incomplete });
    for (const key of gaps.map(keyOf)) if (!this.#declared.has(key)) this.#declared.set(key, seq);
  }

  /** The recovery that accounts for a gap, or `undefined` if none does. Infinite if it is yet to come. */
  ofGap(gap: Gap): number | undefined {
    return this.#declared.get(keyOf(gap)) ?? this.#ofDamage("journal");
  }

  /** The same for views that are missing, the last of them named by record `seq`. */
  ofViews(seq: number): number | undefined {
    const recovery = this.recoveries.find((each) => each.seq > seq && each.incomplete.includes("views"));
    return recovery?.seq ?? this.#ofDamage("views");
  }

  /** Those that belong to no record: the damage itself, and what may have followed the last record that was read. */
  faults(vouchedSeq: number, lastSeq: number): Fault[] {
    const tail = (seq: number): Fault => ({
      kind: "lost",
      seq,
      message: `Records that followed ${seq - 1} may have been lost when the database was damaged.`,
    });
    return [
      ...(this.#damage ? [{ kind: "damaged", seq: null, message: this.#damage.message } as const] : []),
      ...this.recoveries.flatMap(({ seq, incomplete }) =>
        seq > vouchedSeq && incomplete.includes("journal") ? tail(seq) : [],
      ),
      ...(this.#ofDamage("journal") ? [tail(lastSeq + 1)] : []),
    ];
  }

  #ofDamage(table: string): number | undefined {
    return this.#damage?.incomplete.includes(table) ? Number.POSITIVE_INFINITY : undefined;
  }
}

export function lostRecords({ from, to }: Gap): Fault {
  const which = from === to ? `Record ${from} was` : `Records ${from} to ${to} were`;
  const message = `${which} lost when the database was damaged, or removed before that. So record ${to + 1} cannot be checked.`;
  return { kind: "lost", seq: from, message };
}

function keyOf({ from, to, seal }: Gap): string {
  return `${from} ${to} ${seal}`;
}

export function lossText({ gaps, incomplete }: Pick<RecoveryRecord, "gaps" | "incomplete">): string {
  if (!incomplete.includes("journal")) return "no record was lost";
  const spans = gaps.map(({ from, to }) => spanText([from, to]));
  return spans.length === 0
    ? "its last records may be lost"
    : `records ${someOf(spans)} are lost, and its last ones may be`;
}
