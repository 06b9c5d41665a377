import { setTimeout as sleep } from "node:timers/promises";
import { SallyportError } from "../errors.js";
import { pinIdentity } from "../spawn/linux/processes.js";
import type { Entry } from "../store/entries.js";
import { ordered, outcomeAfter } from "./outcomes.js";
import type { Runtime } from "./runtime.js";

const FIRST_POLL_MS: number = 5;
const SLOWEST_POLL_MS: number = 100;
/** Well past the two seconds between TERM and KILL. */
const OBEYED_WITHIN_MS: number = 5000;
const KILL_WAIT_MS: number = 1000;

/** Waits until these entries have their outcomes, whoever runs them. Gives those left when `signal` aborts. */
export async function awaitEnds(
  { store, recovery }: Runtime,
  ids: readonly string[],
  signal: AbortSignal,
): Promise<Entry[]> {
  if (ids.length === 0) return [];
  for (let pauseMs = FIRST_POLL_MS; ; pauseMs = Math.min(2 * pauseMs, SLOWEST_POLL_MS)) {
    await recovery.run();
    const left = await store.database.reading(() => ids.flatMap((id) => store.entries.find(id) ?? []));
    if (left.length === 0 || signal.aborted) return left;
    await sleep(pauseMs, undefined, { signal }).catch(() => {});
  }
}

/** For entries that were ordered to end. Where the process in charge is stuck, they are killed from here. */
export async function awaitOrderedEnds(runtime: Runtime, ids: readonly string[]): Promise<void> {
  for (const entry of await awaitEnds(runtime, ids, AbortSignal.timeout(OBEYED_WITHIN_MS))) {
    const isGone = entry.root !== null && ((await pinIdentity(entry.root)?.kill(KILL_WAIT_MS)) ?? true);
    if (!isGone) {
      throw new SallyportError(
        "state-locked",
        `Entry ${entry.id} has not ended: the process in charge of it is stuck.`,
      );
    }
    const outcome = outcomeAfter(ordered(entry.ending ?? "killed"), { kind: "killed" });
    await runtime.store.database.locked("NORMAL", () => runtime.ledger.settle(entry, outcome));
  }
}
