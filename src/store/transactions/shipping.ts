// What a state folder remembers about shipping its journal. It never holds the database's address.
import { GENESIS } from "../journal.js";
import type { Store } from "../store.js";

const GATE: string = "fleet-gate";
/** While this fact is there, `prune` keeps every later record. */
export const SHIPPED: string = "fleet-shipped";

export interface GateIdentity {
  readonly id: string;
  readonly name: string | null;
}

/** The last record that the fleet's database is known to have. */
export interface Shipped {
  readonly seq: number;
  readonly hash: string;
}

export function gateIdentity({ database, facts }: Store): Promise<GateIdentity | null> {
  return database.reading(() => JSON.parse(facts.recall(GATE) ?? "null"));
}

/** Gives the identity that holds, which is another process's if that came first. */
export async function fixGateIdentity({ database, facts }: Store, gate: GateIdentity): Promise<GateIdentity> {
  return database.locked("FULL", () => {
    facts.fix(GATE, JSON.stringify(gate));
    return JSON.parse(facts.recall(GATE) as string);
  });
}

export function replaceGateIdentity({ database, facts }: Store, gate: GateIdentity): Promise<void> {
  return database.locked("FULL", () => facts.replace(GATE, JSON.stringify(gate)));
}

export async function keepUnshipped({ database, facts }: Store): Promise<void> {
  if ((await database.reading(() => facts.recall(SHIPPED))) !== undefined) return;
  await database.locked("FULL", () => facts.fix(SHIPPED, JSON.stringify({ seq: 0, hash: GENESIS })));
}

export async function noteShipped({ database, facts }: Store, { seq, hash }: Shipped): Promise<void> {
  const value = JSON.stringify({ seq, hash });
  if ((await database.reading(() => facts.recall(SHIPPED))) === value) return;
  await database.locked("NORMAL", () => facts.replace(SHIPPED, value));
}

/** Whether the folder was shipping. */
export function releaseUnshipped({ database, facts }: Store): Promise<boolean> {
  return database.locked("FULL", () => {
    const wasShipping = facts.recall(SHIPPED) !== undefined;
    facts.forget(SHIPPED);
    return wasShipping;
  });
}

/** `isCurrent`: the journal ends with the very record that was shipped last. */
export function backlog({ database, facts }: Store): { unshipped: number; isCurrent: boolean } {
  const shipped: Shipped | null = JSON.parse(facts.recall(SHIPPED) ?? "null");
  const last = database.get<Shipped>("SELECT seq, hash FROM journal ORDER BY seq DESC LIMIT 1");
  const first = database.get<{ seq: number | null }>("SELECT min(seq) AS seq FROM journal")?.seq ?? 1;
  return {
    unshipped: Math.max(0, (last?.seq ?? 0) - Math.max(shipped?.seq ?? 0, first - 1)),
    isCurrent: (last?.hash ?? GENESIS) === shipped?.hash,
  };
}
