import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../../errno.js";
import { messageOf } from "../../errors.js";
import { known } from "../../machine/context.js";
import type { Cancellation } from "../../runtime/cancellation.js";
import type { GateContext } from "../context.js";
import type { RequestContext } from "../observe.js";
import type { Answer } from "../types.js";
import { answer, grantOf, type Reply } from "./answer.js";

const POLL_MS: number = 100;

/** Waits, with no lock held, for `onAsk` or another process to answer. Whatever comes, it is only stored. */
export async function awaitAnswer(
  site: GateContext,
  hearing: RequestContext,
  cancellation: Cancellation,
): Promise<void> {
  const { id } = known(hearing.flow.context, "approval");
  if (id === null || site.approver === null) throw new Error("There is nothing to ask, or nobody.");
  const waiting = new AbortController();
  const limit = setTimeout(() => waiting.abort(), site.approver.timeoutMs);
  cancellation.listen(() => waiting.abort());
  try {
    const fault = await Promise.race([
      askApprover(site, id, waiting.signal),
      watchStore(site, id, waiting.signal),
    ]);
    hearing.asked = { id, fault: waiting.signal.aborted ? "No answer came in time." : fault };
  } finally {
    clearTimeout(limit);
    waiting.abort();
  }
  await site.recovery.run();
}

/** Gives what went wrong, if anything did. */
async function askApprover(
  { store, approver, workspace }: GateContext,
  id: string,
  signal: AbortSignal,
): Promise<string | null> {
  try {
    const approval = store.approvals.textOf(id);
    const reply =
      approval === null || signal.aborted ? null : replyOf(await approver?.onAsk(approval, { signal }));
    // A late answer would be left for some later request to use.
    if (reply !== null && !signal.aborted) await answer(store, { id, workspace, via: "onAsk" }, reply);
    return null;
  } catch (error) {
    return codeOf(error) === "not-found" ? null : `onAsk failed: ${messageOf(error)}`;
  }
}

async function watchStore({ store }: GateContext, id: string, signal: AbortSignal): Promise<null> {
  for (;;) {
    await sleep(POLL_MS, undefined, { signal }).catch(() => {});
    if (signal.aborted) return null;
    if ((await store.database.reading(() => store.approvals.find(id)))?.state !== "pending") return null;
  }
}

/** Nothing grants by being merely truthy. */
function replyOf(given: Answer): Reply | null {
  if (given === undefined) return null;
  if (typeof given === "boolean") return given ? grantOf({}) : "denied";
  if (given?.until !== undefined) return grantOf(given);
  throw new Error("expected true, false, { until } or undefined.");
}
