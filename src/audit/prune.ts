import { SallyportError } from "../errors.js";
import { expireEndedJobs } from "../runtime/expiry/jobs.js";
import { leasesHeldSince } from "../runtime/expiry/leftovers.js";
import { expireApprovals } from "../runtime/expiry/rows.js";
import { closeRuntime, openRuntime, type Runtime } from "../runtime/runtime.js";
import { dropFreePages, emptyLog, rewrite } from "../store/compact.js";
import { damaged } from "../store/failure.js";
import type { JournalRecord } from "../store/records.js";
import { Sweep } from "../store/retention.js";
import { openStore } from "../store/store.js";
import { forgetViews, pruneThrough } from "../store/transactions/journal.js";
import { Archive } from "./archive.js";
import { History } from "./history.js";
import { recordOf } from "./record.js";
import { openFaults } from "./recovery/open-faults.js";
import type { Span } from "./source.js";
import type { Pruning } from "./types.js";

interface Cut {
  readonly from: number;
  readonly to: { readonly seq: number; readonly hash: string };
  readonly carried: unknown;
  /** The digests of the views that the remaining records name, up to record `lastSeq`. */
  readonly views: ReadonlySet<string>;
  readonly lastSeq: number;
  readonly unshippedKept: number;
}

/**
 * Removes the oldest records, up to the first from `before` on, and the jobs and checkpoints that had ended by then.
 * A folder that ships its journal keeps what is not yet shipped.
 * A broken chain is evidence, and is left alone until a recovery has set a copy aside.
 */
export async function prune(state: string, before: Date, onProgress: Span["onProgress"]): Promise<Pruning> {
  const archive = new Archive(state);
  const cut = await cutOf(archive, before, onProgress).finally(() => archive.close());
  const runtime = openRuntime(await openStore(state));
  try {
    return await runtime.store.database.reserve.spending(() => remove(runtime, cut, before.getTime()));
  } finally {
    await closeRuntime(runtime);
  }
}

/** The files go first, which on a full disk makes room for the record. */
async function remove({ store, checkpoints }: Runtime, cut: Cut, beforeMs: number): Promise<Pruning> {
  const { from, to, carried, views, lastSeq } = cut;
  const { folder, database, jobs } = store;
  const sweep = new Sweep({ isAsked: true, beforeMs });
  await sweep.attempt(() => expireEndedJobs(store, sweep));
  await sweep.attempt(() => checkpoints.erase(sweep));
  await sweep.attempt(() => expireApprovals(store, sweep));
  await pruneThrough(store, from, { throughSeq: to.seq, throughHash: to.hash, carried });
  await sweep.attempt(() => forgetViews(store, views, lastSeq));
  await sweep.attempt(() => dropFreePages(folder));
  if (to.seq > from || sweep.removed.jobs.count > 0)
    await sweep.attempt(async () => rewrite(folder, "always", (await leasesHeldSince(store)).length > 0));
  await sweep.attempt(() => emptyLog(folder));
  if (sweep.problems.length > 0) {
    const message = "The journal was pruned, but something from before that time may still be on the disk.";
    throw new SallyportError("state-unusable", `${message} ${sweep.problems.join(" ")}`);
  }
  const left = await database.reading(() => jobs.list(null));
  return {
    removed: to.seq - from,
    prunedThrough: to.seq,
    unshippedKept: cut.unshippedKept,
    jobs: sweep.removed.jobs.count,
    checkpoints: sweep.removed.checkpoints.count,
    jobsKept: left.filter(({ description }) => description.startedAtMs < beforeMs).length,
  };
}

async function cutOf(archive: Archive, before: Date, onProgress: Span["onProgress"]): Promise<Cut> {
  const [fault] = await openFaults(archive, onProgress);
  if (fault !== undefined) throw damaged(`Nothing was pruned. ${fault.message}`);
  const { throughSeq, throughHash, carried } = archive.start();
  const [history, views] = [new History(carried), new Set<string>()];
  let [to, lastSeq] = [{ seq: throughSeq, hash: throughHash }, throughSeq];
  const limit = lastRemovable(archive);
  let unshippedKept = 0;
  let isOld = true;
  for await (const row of archive.rows({ after: throughSeq })) {
    const record = recordOf(row);
    isOld &&= record.atMs < before.getTime();
    if (isOld && row.seq > limit) unshippedKept += 1;
    if (isOld && row.seq <= limit) {
      history.apply(record);
      to = row;
    } else views.add(viewOf(record));
    lastSeq = row.seq;
  }
  return { from: throughSeq, to, carried: history.toJSON(), views, lastSeq, unshippedKept };
}

/** After a recovery, the number of the last shipped record may belong to another. */
function lastRemovable(archive: Archive): number {
  const shipped = archive.shipped();
  if (shipped === null) return Number.POSITIVE_INFINITY;
  return archive.hashAt(shipped.seq) === shipped.hash ? shipped.seq : 0;
}

function viewOf(record: JournalRecord): string {
  const view = record.kind === "decision" ? record.observation.evidence.view : {};
  return "found" in view ? String(view.found) : "";
}
