import { messageOf } from "../errors.js";
import { redactDerived } from "../gate/decision-record.js";
import type { RunResult } from "../gate/types.js";
import { waiverOf } from "../machine/conclusion.js";
import { known } from "../machine/context.js";
import type { RequestFlow } from "../machine/drive.js";
import type { Notice, Outcome } from "../machine/outcome.js";
import type { RequestKey } from "./ledger.js";
import type { Runtime } from "./runtime.js";

export type Captured = Pick<RunResult, "stdout" | "stderr" | "truncated">;

export const NO_OUTPUT: Captured = { stdout: "", stderr: "", truncated: false };

/** The command has run, so its caller gets the result even if the record must wait. */
export async function settle(
  runtime: Runtime,
  { flow, party }: { readonly flow: RequestFlow; readonly party: RequestKey },
  outcome: Outcome,
  captured: Captured,
): Promise<RunResult> {
  const { mode, backend, invocation } = known(flow.context, "plan");
  const result = { id: party.id, mode, backend, ...waiverOf(flow.context), ...outcome, ...captured };
  const isBare = outcome.message === undefined && outcome.notices.length === 0;
  const recorded = isBare ? outcome : redactDerived(runtime, invocation, outcome);
  try {
    await runtime.store.database.locked("NORMAL", () => runtime.ledger.settle(party, recorded));
    return result;
  } catch (error) {
    runtime.recovery.owe(party, recorded);
    const notice: Notice = {
      code: "outcome-unrecorded",
      message: "This outcome is not in the journal yet.",
      remedy: `${messageOf(error)} The write is tried again while the gate is open.`,
    };
    return { ...result, notices: [...outcome.notices, notice] };
  } finally {
    flow.send({ type: flow.is("running") ? "ENDED" : "NOT_LAUNCHED", outcome });
  }
}
