// A gate's records form one chain, and begin another wherever some were lost.
import { SallyportError } from "../../errors.js";
import type { GateIdentity } from "../../store/transactions/shipping.js";
import type { FleetDatabase } from "./database.js";
import type { ChainStart } from "./remote-gate.js";

export interface Chain extends GateIdentity, Omit<ChainStart, "carried"> {
  readonly login: string;
  readonly chain: number;
  readonly firstSeq: number;
  readonly lastSeq: number;
  readonly lastShippedAt: Date;
  /** The database's owner has seen that it began. */
  readonly isAcknowledged: boolean;
  readonly acknowledgedAt: Date | null;
}

/** `$1` is a name, the beginning of an id, or null for all. */
export const IS_CHOSEN: string =
  "($1::text IS NULL OR name = $1 OR (length($1) >= 8 AND starts_with(gates.gate::text, $1)))";

export function labelOf({ id, name }: GateIdentity): string {
  return name ?? id.slice(0, 8);
}

/** By name, then by age. Each ends where it did at this moment. */
export async function listChains(database: FleetDatabase, gate: string | undefined): Promise<Chain[]> {
  const own = "FROM sallyport_records WHERE gate = chains.gate AND chain = chains.chain ORDER BY seq";
  const chains = await database.all<Chain>(
    `SELECT gate AS id, name, login, chain, after_seq AS "afterSeq", after_hash AS "afterHash",
       coalesce((SELECT seq ${own} LIMIT 1), after_seq + 1) AS "firstSeq", coalesce(last.seq, after_seq) AS "lastSeq",
       coalesce(last.added_at, chains.added_at) AS "lastShippedAt", acknowledged_at AS "acknowledgedAt",
       coalesce(chains.added_at <= acknowledged_at, false) AS "isAcknowledged"
     FROM sallyport_gates gates JOIN sallyport_chains chains USING (gate)
       LEFT JOIN LATERAL (SELECT seq, added_at ${own} DESC LIMIT 1) last ON true
     WHERE ${IS_CHOSEN} ORDER BY name COLLATE "C", gates.added_at, gate, chain`,
    gate ?? null,
  );
  if (chains.length === 0) throw noGate(database, gate);
  return chains;
}

export function noGate({ place }: FleetDatabase, gate: string | undefined): SallyportError {
  const which = gate === undefined ? "No gate" : `No gate ${gate}`;
  return new SallyportError("not-found", `${which} has shipped to the database at ${place}.`);
}

/** Why a chain begins, given the last record of the one before it. */
export function breakText(lastSeq: number, { afterSeq, afterHash }: Omit<ChainStart, "carried">): string {
  const parts = [
    afterSeq > lastSeq &&
      `Records ${lastSeq + 1} to ${afterSeq} are not in the database, and the gate no longer has them.`,
    afterSeq < lastSeq &&
      `The gate lost or replaced its records ${afterSeq + 1} to ${lastSeq}, which the database keeps.`,
    `A new chain begins with record ${afterSeq + 1}${afterHash === null ? ", which cannot be checked" : ""}.`,
  ];
  return parts.filter(Boolean).join(" ");
}
