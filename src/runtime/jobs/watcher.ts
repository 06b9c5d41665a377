import type { Runtime } from "../runtime.js";
import { summaryOf } from "./results.js";
import type { Job } from "./types.js";

const POLL_MS: number = 100;

export interface JobWatch {
  /** Keeps the host alive until the next look, which will find a job that has only just started. */
  expectEnd(): void;
  stop(): void;
}

/** Tells of each job in the workspace that ends from now on, whoever started it. */
export function watchJobEnds(
  { store, recovery }: Runtime,
  workspace: string,
  tell: (job: Job) => void,
): JobWatch {
  const { database, jobs } = store;
  let seen = jobs.lastEnd(workspace);
  let isAwaited = false;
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
    isAwaited = await look().catch(() => isAwaited);
    if (timer === null) return;
    timer = setTimeout(poll, POLL_MS);
    // The host stays alive only while there is an end to hear of.
    if (!isAwaited) timer.unref();
  };
  timer = setTimeout(poll, 0);
  return {
    expectEnd: () => void timer?.ref(),
    stop: () => {
      if (timer !== null) clearTimeout(timer);
      timer = null;
    },
  };
}
