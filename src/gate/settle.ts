import { messageOf } from "../errors.js";
import { waiverOf } from "../machine/conclusion.js";
import { known } from "../machine/context.js";
import type { RequestFlow } from "../machine/drive.js";
import type { Notice, Outcome } from "../store/records.js";
import { redactDerived } from "./decision-record.js";
import type { Desk } from "./desk.js";
import type { Party } from "./ledger.js";
import type { RunResult } from "./types.js";

export type Captured = Pick<RunResult, "stdout" | "stderr" | "truncated">;

export const NO_OUTPUT: Captured = { stdout: "", stderr: "", truncated: false };

/** The command has run, so its caller gets the result even if the record must wait. */
export async function settle(
  desk: Desk,
  { flow, party }: { readonly flow: RequestFlow; readonly party: Party },
  outcome: Outcome,
  captured: Captured,
): Promise<RunResult> {
  const { mode, backend, invocation } = known(flow.context, "plan");
  const result = { id: party.id, mode, backend, ...waiverOf(flow.context), ...outcome, ...captured };
  const isBare = outcome.message === undefined && outcome.notices.length === 0;
  const recorded = isBare ? outcome : redactDerived(desk, invocation, outcome);
  try {
    await desk.store.database.locked("NORMAL", () => desk.ledger.settle(party, recorded));
    return result;
  } catch (error) {
    desk.recovery.owe(party, recorded);
    const notice: Notice = {
      code: "outcome-unrecorded",
      message: "This outcome is not in the journal yet.",
      remedy: `${messageOf(error)} The write is tried again while the gate is open.`,
    };
    return { ...result, notices: [...outcome.notices, notice] };
  } finally {
    flow.send({ type: "SETTLED" });
  }
}
