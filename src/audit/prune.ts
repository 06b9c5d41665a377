import { SallyportError } from "../errors.js";
import { openStore } from "../store/store.js";
import { pruneThrough } from "../store/transactions/journal.js";
import { Archive, type Span } from "./archive.js";
import { History } from "./history.js";
import { recordOf } from "./record.js";
import type { Pruning } from "./types.js";
import { verify } from "./verify.js";

/** Removes the oldest records, up to the first from `before` on. A broken chain is evidence, and is left alone. */
export async function prune(state: string, before: Date, onProgress: Span["onProgress"]): Promise<Pruning> {
  const archive = new Archive(state);
  const { from, to, carried } = await cutOf(archive, before, onProgress).finally(() => archive.close());
  const store = await openStore(state);
  await pruneThrough(store, from, { throughSeq: to.seq, throughHash: to.hash, carried }).finally(() =>
    store.database.close(),
  );
  return { removed: to.seq - from, prunedThrough: to.seq };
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
  for await (const row of archive.rows({ after: throughSeq })) {
    const record = recordOf(row);
    if (record.atMs >= before.getTime()) break;
    history.apply(record);
    to = row;
  }
  return { from: throughSeq, to, carried: history.toJSON() };
}
