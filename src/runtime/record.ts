import { messageOf } from "../errors.js";
import { waiverOf } from "../machine/conclusion.js";
import { known } from "../machine/context.js";
import type { Notice } from "../machine/outcome.js";
import { afterAbort } from "../signals.js";
import { recordOutcomes } from "../store/transactions/requests.js";
import { redactDerived } from "./redaction.js";
import type { Runtime } from "./runtime.js";
import type { Admitted } from "./supervisor.js";
import type { Captured, RunResult } from "./types.js";

export const NO_OUTPUT: Captured = { stdout: "", stderr: "", truncated: false };

/** For a caller who has aborted, and is not kept waiting for the lock. */
export const STILL_WAITING: Notice = unrecorded(
  "The call was aborted, and the write is still waiting for the database.",
);

/** Writes the outcome of a settled request. The command has run, so its caller gets the result even if the record must wait. */
export function recordOutcome(
  runtime: Runtime,
  { flow, key, signal }: Pick<Admitted, "flow" | "key" | "signal">,
): Promise<RunResult> {
  const { mode, backend, invocation } = known(flow.context, "plan");
  const outcome = known(flow.context, "outcome");
  const isBare = outcome.message === undefined && outcome.notices.length === 0;
  const recorded = isBare ? outcome : redactDerived(runtime, invocation, outcome);
  return new Promise((resolve) => {
    const give = (...notices: Notice[]): void =>
      resolve({
        id: key.id,
        mode,
        backend,
        ...waiverOf(flow.context),
        ...outcome,
        ...NO_OUTPUT,
        notices: [...outcome.notices, ...notices],
      });
    const owe = (error: unknown): void => {
      runtime.recovery.owe(key, recorded);
      give(unrecorded(`${messageOf(error)} The write is tried again while the gate is open.`));
    };
    void recordOutcomes(runtime.store, [[key, recorded]])
      .then(() => give(), owe)
      .finally(afterAbort(signal, () => give(STILL_WAITING)));
  });
}

function unrecorded(remedy: string): Notice {
  return { code: "outcome-unrecorded", message: "This outcome is not in the journal yet.", remedy };
}
