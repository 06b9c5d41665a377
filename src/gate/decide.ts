import { mustWait } from "../machine/classify.js";
import { type Conclusion, conclusionOf } from "../machine/conclusion.js";
import { known } from "../machine/context.js";
import type { Cancellation } from "../runtime/cancellation.js";
import { whenOwnerIsReady } from "../runtime/instances/ready.js";
import { registerJob } from "../runtime/jobs/hand-over.js";
import { ABANDONED_IN_QUEUE } from "../runtime/outcomes.js";
import { applyToApprovals } from "./approval/ask.js";
import { awaitAnswer } from "./approval/await-answer.js";
import type { GateContext } from "./context.js";
import { decisionRecord } from "./decision-record.js";
import type { RequestContext } from "./observe.js";

/** Takes a request to `admitted`, or to a final state. If its record cannot be written, this throws. */
export async function decide(
  site: GateContext,
  hearing: RequestContext,
  cancellation: Cancellation,
  onRecorded: (conclusion: Conclusion) => void = () => {},
): Promise<void> {
  const { flow } = hearing;
  let hasWaited = false;
  try {
    await site.recovery.run();
    for (;;) {
      let recorded: Conclusion | null = null;
      await whenOwnerIsReady(site, hearing, cancellation, () => {
        recorded = decideUnderLock(site, hearing, cancellation.requested);
      });
      if (recorded !== null) onRecorded(recorded);
      hasWaited ||= flow.state === "queued";
      if (flow.state === "queued") await awaitTurn(site, hearing, cancellation);
      else if (flow.state === "awaiting") await awaitAnswer(site, hearing, cancellation);
      else break;
      hearing.refresh();
    }
  } catch (error) {
    flow.send({ type: "COMMIT_FAILED" });
    if (hasWaited) site.recovery.owe(hearing.party, ABANDONED_IN_QUEUE);
    throw error;
  } finally {
    site.waitingRoom.leave(hearing.party.owner, hearing.party.id);
  }
  flow.send({ type: "COMMITTED" });
}

/** Gives what it recorded, if anything. */
function decideUnderLock(site: GateContext, hearing: RequestContext, cancelled: boolean): Conclusion | null {
  const { store, ledger } = site;
  const { flow, party } = hearing;
  const wasQueued = flow.state === "queued";
  hearing.present(ledger.snapshot(party), cancelled);
  const conclusion = conclusionOf(flow.state, flow.context);

  if (conclusion.state === "queued") {
    if (!store.queue.join({ ...party, lease: ledger.lease().name })) return null;
  } else if (wasQueued) {
    store.queue.leave(party.id);
    site.waitingRoom.leave(party.owner, party.id);
  }
  applyToApprovals(site, hearing, conclusion);
  store.journal.append(decisionRecord(site, flow.context, conclusion));
  if (conclusion.state !== "admitted") return conclusion;
  const plan = known(flow.context, "plan");
  ledger.admit(party, plan, hearing.route.backend?.spec ?? "");
  if (plan.background) registerJob(site, party, plan);
  for (const [key, value] of hearing.anchors) store.facts.fix(key, value);
  return conclusion;
}

/** Only peeks. The machine decides again, under the lock. */
async function awaitTurn(
  site: GateContext,
  hearing: RequestContext,
  cancellation: Cancellation,
): Promise<void> {
  const { flow, party } = hearing;
  let { owner } = known(flow.context, "observation");
  while (mustWait(flow.context, owner) && !cancellation.requested) {
    await site.waitingRoom.pause(party.owner, party.id, owner.queuedAhead, cancellation);
    await site.recovery.run();
    owner = await site.store.database.reading(() => site.ledger.forecast(party, hearing.pinnedDigest));
  }
}
