import type { Desk } from "../desk.js";
import { summaryOf } from "./results.js";
import type { Job } from "./types.js";

const POLL_MS: number = 100;

/** Tells of each job in the workspace that ends from now on, whoever started it. Returns what stops it. */
export function watchJobEnds(
  { store, recovery }: Desk,
  workspace: string,
  tell: (job: Job) => void,
): () => void {
  const { database, jobs } = store;
  let seen = jobs.lastEnd(workspace);
  let timer: NodeJS.Timeout | null;

  const look = async (): Promise<boolean> => {
    await recovery.run();
    if (timer === null) return false;
    const [ended, running] = await database.reading(
      () => [jobs.endedAfter(workspace, seen), jobs.countRunning(workspace)] as const,
    );
    for (const job of ended) {
      seen = job.endedSeq ?? seen;
      if (timer !== null) tell(summaryOf(job));
    }
    return running > 0;
  };
  const poll = async (): Promise<void> => {
    const isAwaited = await look().catch(() => false);
    if (timer === null) return;
    timer = setTimeout(poll, POLL_MS);
    // The host stays alive only while there is an end to hear of.
    if (!isAwaited) timer.unref();
  };
  timer = setTimeout(poll, 0);
  return () => {
    if (timer !== null) clearTimeout(timer);
    timer = null;
  };
}
