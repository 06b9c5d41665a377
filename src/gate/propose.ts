import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type Conclusion, conclusionOf } from "../machine/conclusion.js";
import { known } from "../machine/context.js";
import { Cancellation } from "../runtime/cancellation.js";
import { whenOwnerIsReady } from "../runtime/instances/ready.js";
import type { Approval } from "../store/approvals.js";
import { type Answering, answer } from "./approval/answer.js";
import { applyToApprovals } from "./approval/ask.js";
import type { GateContext } from "./context.js";
import { decisionRecord } from "./decision-record.js";
import type { Events } from "./events.js";
import { RequestContext } from "./observe.js";
import type { CheckedRequest } from "./request.js";
import { tellDecision } from "./see-through.js";
import { RequestSpan } from "./tracing.js";

/**
 * Takes a request as far as its question, and never to a launch. Only a refusal for want of approval is
 * recorded, and no answer is used up but a denial whose id is the reference.
 * A reference keeps its question, unless the request names another folder.
 */
export async function propose(
  site: GateContext,
  events: Events,
  request: CheckedRequest,
  reference: string,
): Promise<Approval | null> {
  const { approvals, journal } = site.store;
  const hearing = new RequestContext({ ...site, approver: null }, { ...request, wait: false }, reference);
  const { flow } = hearing;
  const made: { approval: Approval | null; recorded: Conclusion | null } = { approval: null, recorded: null };
  await site.recovery.run();
  await whenOwnerIsReady(site, hearing, new Cancellation(undefined), () => {
    const earlier = approvals.pending(site.workspace).find((asked) => isAbout(asked, request, reference));
    if (earlier && (request.cwd === undefined || resolve(site.workspace, request.cwd) === earlier.cwd)) {
      made.approval = earlier;
      return;
    }
    if (earlier) withdraw(site, earlier.id);
    hearing.present(site.ledger.snapshot(hearing.party), false);
    const conclusion = conclusionOf(flow.state, flow.context);
    // Any other denial is left for `run` to meet, which would otherwise ask again.
    const isOwnDenial = conclusion.code === "approval-denied" && flow.context.approval?.id === reference;
    if (conclusion.code !== "approval-required" && !isOwnDenial) return;
    const { id, digest } = known(flow.context, "approval");
    // A refused `run` of the same request left a question that no framework would ever answer.
    for (const row of approvals.withDigest(digest, Date.now()))
      if (!isOwnDenial && approvals.textOf(row.id)?.reference === undefined) withdraw(site, row.id);
    applyToApprovals(site, hearing, conclusion);
    journal.append(decisionRecord(site, flow.context, conclusion));
    Object.assign(made, { approval: id === null ? null : approvals.textOf(id), recorded: conclusion });
  });
  if (made.recorded !== null) {
    const span = RequestSpan.start();
    tellDecision(site, events, span, hearing, made.recorded);
    span?.end();
  }
  return made.approval;
}

/** Records a denial, and keeps none: the request will not come, so it would fall on the next one like it. */
export async function decline(site: GateContext, answering: Answering): Promise<void> {
  await answer(site.store, answering, "denied");
  await site.store.database.locked("FULL", () => withdraw(site, answering.id));
}

/** Some providers number each turn's calls from zero, so a reference alone names no request. */
export function isAbout(
  { reference: given, owner, argv, command }: Approval,
  request: Pick<CheckedRequest, "owner" | "invocation">,
  reference: string,
): boolean {
  const invocation = argv === undefined ? { command } : { argv };
  return given === reference && owner === request.owner && isDeepStrictEqual(invocation, request.invocation);
}

function withdraw({ store }: GateContext, id: string): void {
  store.approvals.remove(id);
  store.approvals.sweep();
}
