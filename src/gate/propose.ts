import { type Conclusion, conclusionOf } from "../machine/conclusion.js";
import type { Approval } from "../store/approvals.js";
import { applyToApprovals } from "./approval/ask.js";
import { Cancellation } from "./cancellation.js";
import { decisionRecord } from "./decision-record.js";
import type { Events } from "./events.js";
import { Hearing } from "./hearing.js";
import { whenOwnerIsReady } from "./instances/ready.js";
import type { CheckedRequest } from "./request.js";
import { tellDecision } from "./see-through.js";
import type { Site } from "./site.js";
import { RequestSpan } from "./tracing.js";

/**
 * Takes a request as far as its question, and never to a launch. Only a refusal for want of approval is
 * recorded, and a grant is not used up. A reference that already has a question keeps that one.
 */
export async function propose(
  site: Site,
  events: Events,
  request: CheckedRequest,
  reference: string,
): Promise<Approval | null> {
  const { store, ledger, workspace } = site;
  const hearing = new Hearing({ ...site, approver: null }, { ...request, wait: false }, reference);
  const { flow } = hearing;
  const made: { approval: Approval | null; recorded: Conclusion | null } = { approval: null, recorded: null };
  await site.recovery.run();
  await whenOwnerIsReady(site, hearing, new Cancellation(undefined), () => {
    made.approval =
      store.approvals
        .pending(workspace)
        .find((asked) => asked.reference === reference && asked.owner === request.owner) ?? null;
    if (made.approval !== null) return;
    hearing.present(ledger.snapshot(hearing.party), false);
    const conclusion = conclusionOf(flow.state, flow.context);
    if (conclusion.code !== "approval-required" && conclusion.code !== "approval-denied") return;
    applyToApprovals(site, hearing, conclusion);
    store.journal.append(decisionRecord(site, flow.context, conclusion));
    const id = conclusion.code === "approval-required" ? flow.context.approval?.id : null;
    Object.assign(made, { approval: id ? store.approvals.textOf(id) : null, recorded: conclusion });
  });
  if (made.recorded !== null) {
    const span = RequestSpan.start();
    tellDecision(site, events, span, hearing, made.recorded);
    span?.end();
  }
  return made.approval;
}
