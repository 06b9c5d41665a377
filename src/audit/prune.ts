import { setTimeout as sleep } from "node:timers/promises";
import { SallyportError } from "../errors.js";
import { openStore } from "../store/store.js";
import { Archive, PRUNED_BY, type Span } from "./archive.js";
import { History } from "./history.js";
import { recordOf } from "./record.js";
import type { Pruning } from "./types.js";
import { verify } from "./verify.js";

/** Few enough that no gate waits long for the lock. */
const ROWS_PER_TRANSACTION: number = 2000;

/** Removes the oldest records, up to the first from `before` on. A broken chain is evidence, and is left alone. */
export async function prune(state: string, before: Date, onProgress: Span["onProgress"]): Promise<Pruning> {
  const archive = new Archive(state);
  const { from, to, carried } = await cutOf(archive, before, onProgress).finally(() => archive.close());
  const { database, journal, facts } = await openStore(state);
  try {
    await database.locked("FULL", () => {
      if (to.seq === from) return;
      const first = database.get<{ body: string }>(
        "SELECT body FROM journal WHERE seq = ?",
        facts.recall(PRUNED_BY) ?? 0,
      );
      if ((JSON.parse(first?.body ?? "{}").throughSeq ?? 0) !== from) {
        throw new SallyportError("state-locked", "Another process pruned the journal meanwhile.");
      }
      const seq = journal.append({
        kind: "prune",
        atMs: Date.now(),
        throughSeq: to.seq,
        throughHash: to.hash,
        carried,
      });
      facts.replace(PRUNED_BY, String(seq));
    });
    // From here on the old rows do not count, so a crash leaves only some for the next pruning.
    const sql =
      "DELETE FROM journal WHERE seq IN (SELECT seq FROM journal WHERE seq <= ? ORDER BY seq LIMIT ?)";
    database.get("PRAGMA secure_delete = ON");
    while ((await database.locked("NORMAL", () => database.run(sql, to.seq, ROWS_PER_TRANSACTION))) > 0)
      await sleep(1);
    return { removed: to.seq - from, prunedThrough: to.seq };
  } finally {
    await database.close();
  }
}

async function cutOf(
  archive: Archive,
  before: Date,
  onProgress: Span["onProgress"],
): Promise<{ from: number; to: { seq: number; hash: string }; carried: unknown }> {
  const [fault] = (await verify(archive, undefined, onProgress)).faults;
  if (fault !== undefined) throw new SallyportError("state-corrupt", `Nothing was pruned. ${fault.message}`);
  const { throughSeq, throughHash, carried } = archive.start();
  const history = new History(carried);
  let to = { seq: throughSeq, hash: throughHash };
  scan: for await (const page of archive.pages({ after: throughSeq })) {
    for (const row of page) {
      const record = recordOf(row);
      if (record.atMs >= before.getTime()) break scan;
      history.apply(record);
      to = row;
    }
  }
  return { from: throughSeq, to, carried: history.toJSON() };
}
