import { someOf } from "../../printable.js";
import { recordOf } from "../record.js";
import type { Span } from "../source.js";
import { timeOf } from "../time.js";
import type { Fault, Recovered } from "../types.js";
import { MAX_FAULTS, verify } from "../verify.js";
import type { ChainSource } from "./chain-source.js";
import { breakText, type Chain } from "./chains.js";
import { type Conflict, conflictText } from "./conflicts.js";
import type { FleetDatabase } from "./database.js";
import type { FleetVerification, GateVerification } from "./types.js";

/** Verifies each chain as a state folder's, and adds the breaks between chains and the conflicts that gates reported. */
export async function verifyFleet(
  database: FleetDatabase,
  sources: AsyncIterable<ChainSource>,
  keptHead: string | undefined,
  onProgress: Span["onProgress"],
): Promise<FleetVerification> {
  const gates = new Map<string, GateVerification>();
  const faults: Fault[] = [];
  let isHeadFound = keptHead === undefined;
  let previous: Chain | undefined;
  for await (const source of sources) {
    const { chain, origin } = source;
    const [earlier, acknowledged] = [gates.get(chain.id), await lastAcknowledged(database, chain)];
    const result = await verify(source, keptHead, onProgress, undefined, acknowledged);
    isHeadFound ||= !result.faults.some(({ kind }) => kind === "head-missing");
    const isOpen = ({ kind, seq }: Fault): boolean =>
      kind === "lost" ? (seq ?? 0) > acknowledged : kind !== "head-missing";
    const found = [
      ...(earlier === undefined ? await conflictsOf(database, chain) : []),
      ...breakBefore(chain, earlier && previous),
      ...result.faults.filter(isOpen),
      ...(await setAsideBy(
        source,
        result.recoveries.filter(({ seq }) => seq > acknowledged),
      )),
    ];
    faults.push(...found.map((fault) => ({ ...origin, ...fault })));
    // Losses must not crowd out a sign of tampering.
    if (faults.length > MAX_FAULTS)
      faults
        .sort((left, right) => Number(left.kind === "lost") - Number(right.kind === "lost"))
        .splice(MAX_FAULTS);
    gates.set(chain.id, {
      ...origin,
      login: chain.login,
      ok: found.length === 0 && earlier?.ok !== false,
      records: (earlier?.records ?? 0) + result.records,
      head: result.head,
      beginsAfter: earlier?.beginsAfter ?? chain.afterSeq,
      lastShippedAtMs: chain.lastShippedAt.getTime(),
      recoveries: [...(earlier?.recoveries ?? []), ...result.recoveries],
    });
    previous = chain;
  }
  if (!isHeadFound) {
    const message =
      "No record has the given head: it is not yet shipped, or the database was cut or rewritten.";
    faults.push({ kind: "head-missing", seq: null, message });
  }
  const records = [...gates.values()].reduce((sum, gate) => sum + gate.records, 0);
  return { ok: faults.length === 0, records, faults, gates: [...gates.values()] };
}

/** A gate's first chain may begin after a pruning, but not after a loss. */
function breakBefore(chain: Chain, previous: Chain | undefined): Fault[] {
  const isPlain = previous === undefined && chain.chain === 1 && chain.afterHash !== null;
  if (isPlain || chain.isAcknowledged) return [];
  return [{ kind: "lost", seq: chain.afterSeq + 1, message: breakText(previous?.lastSeq ?? 0, chain) }];
}

/** The database has the records as they were, so only the recovery's own record shows that the gate's copy changed. */
async function setAsideBy(source: ChainSource, recoveries: readonly Recovered[]): Promise<Fault[]> {
  const faults: Fault[] = [];
  for (const { seq } of recoveries) {
    const record = recordOf((await source.rows({ after: seq - 1 }).next()).value);
    if (record.kind !== "recovery" || !Array.isArray(record.faults)) continue;
    const message = `The recovery at record ${seq} found faults in the gate's own journal: ${someOf(record.faults.map(String))}.`;
    faults.push({ kind: "conflict", seq, message });
  }
  return faults;
}

async function conflictsOf(database: FleetDatabase, { id }: Chain): Promise<Fault[]> {
  const sql = `SELECT kind, seq, added_at AS at FROM sallyport_conflicts WHERE gate = $1 ORDER BY at LIMIT ${MAX_FAULTS}`;
  return (await database.all<Conflict & { at: Date }>(sql, id)).map((conflict) => ({
    kind: "conflict",
    seq: conflict.seq,
    message: `At ${timeOf({ atMs: conflict.at.getTime() })}, the gate reported that its journal ${conflictText(conflict)}.`,
  }));
}

/** The number of the last record that was there when the database's owner acknowledged the gate's faults. */
async function lastAcknowledged(
  database: FleetDatabase,
  { id, chain, acknowledgedAt }: Chain,
): Promise<number> {
  if (acknowledgedAt === null) return 0;
  const sql = `SELECT seq FROM sallyport_records WHERE gate = $1 AND chain = $2 AND added_at <= $3
    ORDER BY seq DESC LIMIT 1`;
  return (await database.get<{ seq: number }>(sql, id, chain, acknowledgedAt))?.seq ?? 0;
}
