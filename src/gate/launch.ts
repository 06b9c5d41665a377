import { waiverOf } from "../machine/conclusion.js";
import { known } from "../machine/context.js";
import type { Cancellation } from "../runtime/cancellation.js";
import { notStarted, runEntry, type Started } from "../runtime/entry.js";
import { handOver } from "../runtime/jobs/hand-over.js";
import { failure } from "../runtime/outcomes.js";
import { NO_OUTPUT } from "../runtime/settle.js";
import { pendingFields } from "./approval/ask.js";
import type { GateContext } from "./context.js";
import type { RequestContext } from "./observe.js";
import type { RunResult } from "./types.js";

/** Acts on the machine's decision. Only an admitted request has an admission to hand to the backend. */
export async function launch(
  site: GateContext,
  hearing: RequestContext,
  cancellation: Cancellation,
  streamed: boolean,
): Promise<Started> {
  const { flow, request, party } = hearing;
  const { backend } = hearing.route;
  if (flow.state !== "admitted" || backend === null) return notStarted(turnedAway(hearing));
  if (request.background) return notStarted(await handOver(site, backend, hearing));
  const started = await runEntry(site, backend, { flow, party, request, cancellation, streamed });
  void started.result.then(() => site.waitingRoom.wakeFirst(party.owner));
  return started;
}

function turnedAway({ flow: { context }, party: { id }, asked }: RequestContext): RunResult {
  const nothing = { id, mode: known(context, "mode"), backend: null, ...waiverOf(context), ...NO_OUTPUT };
  const { executable } = known(context, "observation").evidence;
  if (context.refusal === null && "obstacle" in executable) {
    return { ...nothing, ...failure("program-not-found", executable.obstacle) };
  }
  return {
    ...nothing,
    status: "refused",
    exitCode: null,
    signal: null,
    notices: [],
    ...known(context, "refusal"),
    ...(context.refusal?.code === "approval-required"
      ? pendingFields(known(context, "approval"), asked)
      : {}),
  };
}
