import { SallyportError } from "../errors.js";
import { pinIdentity } from "../spawn/linux/processes.js";
import type { Entry } from "../store/entries.js";
import { recordOutcomes } from "../store/transactions/requests.js";
import { ordered, outcomeAfter } from "./outcomes.js";
import type { Runtime } from "./runtime.js";

/** Well past the two seconds between TERM and KILL. */
const OBEYED_WITHIN_MS: number = 5000;
const KILL_WAIT_MS: number = 1000;

/** Waits until these entries have their outcomes, whoever runs them. Gives those left when `signal` aborts. */
export function awaitEnds(
  { store, recovery }: Runtime,
  ids: readonly string[],
  signal: AbortSignal,
): Promise<Entry[]> {
  const read = (): Entry[] => ids.flatMap((id) => store.entries.find(id) ?? []);
  return recovery.until(read, (left) => left.length === 0, signal);
}

/** For entries that were ordered to end. Where the process in charge is stuck, they are killed from here. */
export async function awaitOrderedEnds(runtime: Runtime, ids: readonly string[]): Promise<void> {
  if (ids.length === 0) return;
  for (const { lease, ...entry } of await awaitEnds(runtime, ids, AbortSignal.timeout(OBEYED_WITHIN_MS))) {
    const isGone = entry.root !== null && ((await pinIdentity(entry.root)?.kill(KILL_WAIT_MS)) ?? true);
    if (!isGone)
      throw new SallyportError(
        "state-locked",
        `Entry ${entry.id} has not ended: the process in charge of it is stuck.`,
      );
    const outcome = outcomeAfter(ordered(entry.ending ?? "killed"), { kind: "killed" });
    await recordOutcomes(runtime.store, [[entry, outcome]]);
  }
}
