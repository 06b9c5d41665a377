import { mustWait } from "../machine/classify.js";
import { conclusionOf } from "../machine/conclusion.js";
import { known } from "../machine/context.js";
import type { OwnerSnapshot } from "../machine/inputs.js";
import { applyToApprovals } from "./approval/ask.js";
import { awaitAnswer } from "./approval/await-answer.js";
import type { Cancellation } from "./cancellation.js";
import { decisionRecord } from "./decision-record.js";
import type { Hearing } from "./hearing.js";
import { ABANDONED_IN_QUEUE } from "./outcomes.js";
import type { Site } from "./site.js";

/** Takes a request to `admitted`, or to a final state. If its record cannot be written, this throws. */
export async function decide(site: Site, hearing: Hearing, cancellation: Cancellation): Promise<void> {
  const { flow } = hearing;
  let hasWaited = false;
  try {
    await site.recovery.run();
    for (;;) {
      await site.store.database.locked("FULL", () => decideUnderLock(site, hearing, cancellation.requested));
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

function decideUnderLock(site: Site, hearing: Hearing, cancelled: boolean): void {
  const { store, ledger } = site;
  const { flow, party } = hearing;
  const wasQueued = flow.state === "queued";
  hearing.present(snapshotOf(site, hearing), cancelled);
  const conclusion = conclusionOf(flow.state, flow.context);

  if (conclusion.state === "queued") {
    if (!store.queue.join({ ...party, lease: ledger.lease().name })) return;
  } else if (wasQueued) {
    store.queue.leave(party.id);
    site.waitingRoom.leave(party.owner, party.id);
  }
  applyToApprovals(site, hearing, conclusion);
  store.journal.append(decisionRecord(site, flow.context, conclusion));
  if (conclusion.state !== "admitted") return;
  ledger.admit(party, known(flow.context, "plan"));
  for (const [key, value] of hearing.anchors) store.facts.fix(key, value);
}

/** Only peeks. The machine decides again, under the lock. */
async function awaitTurn(site: Site, hearing: Hearing, cancellation: Cancellation): Promise<void> {
  const { request } = hearing.flow.context;
  let { owner } = known(hearing.flow.context, "observation");
  while (mustWait(request, owner) && !cancellation.requested) {
    await site.waitingRoom.pause(request.owner, request.id, cancellation);
    await site.recovery.run();
    owner = await site.store.database.reading(() => snapshotOf(site, hearing));
  }
}

function snapshotOf({ ledger }: Site, { party }: Hearing): OwnerSnapshot {
  return ledger.snapshot(party.workspace, party.owner, party.id);
}
