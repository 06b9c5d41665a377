import { setTimeout as sleep } from "node:timers/promises";
import { SallyportError } from "../../errors.js";
import { PRUNED_BY } from "../journal.js";
import type { ProbeRecord, PruneRecord } from "../records.js";
import type { Store } from "../store.js";

const ROWS_PER_TRANSACTION: number = 2000;

/** Only a success is remembered: a failure may be mended in ways that no fingerprint shows. */
export function recordProbe(
  { database, journal, facts }: Store,
  probe: Omit<ProbeRecord, "kind" | "atMs">,
): Promise<void> {
  const { subject, ...probed } = probe;
  return database.locked("NORMAL", () => {
    journal.append({ kind: "probe", atMs: Date.now(), ...probe });
    if ("found" in probed.finding) facts.replace(`probe:${subject}`, JSON.stringify(probed));
    else facts.forget(`probe:${subject}`);
  });
}

/** `from` is where the last pruning ended, as the caller saw it. */
export async function pruneThrough(
  { database, journal, facts }: Store,
  from: number,
  cut: Omit<PruneRecord, "kind" | "atMs">,
): Promise<void> {
  await database.locked("FULL", () => {
    if (cut.throughSeq === from) return;
    const last = database.get<{ body: string }>(
      "SELECT body FROM journal WHERE seq = ?",
      facts.recall(PRUNED_BY) ?? 0,
    );
    if ((JSON.parse(last?.body ?? "{}").throughSeq ?? 0) !== from)
      throw new SallyportError("state-locked", "Another process pruned the journal meanwhile.");
    facts.replace(PRUNED_BY, String(journal.append({ kind: "prune", atMs: Date.now(), ...cut })));
  });
  // From here on the old rows do not count, so a crash leaves only some for the next pruning.
  const sql =
    "DELETE FROM journal WHERE seq IN (SELECT seq FROM journal WHERE seq <= ? ORDER BY seq LIMIT ?)";
  database.get("PRAGMA secure_delete = ON");
  while ((await database.locked("NORMAL", () => database.run(sql, cut.throughSeq, ROWS_PER_TRANSACTION))) > 0)
    await sleep(1);
}
