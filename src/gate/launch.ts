import { waiverOf } from "../machine/conclusion.js";
import { known } from "../machine/context.js";
import { pendingFields } from "./approval/ask.js";
import type { Cancellation } from "./cancellation.js";
import { notStarted, runEntry, type Started } from "./entry.js";
import type { Hearing } from "./hearing.js";
import { handOver } from "./jobs/hand-over.js";
import { failure } from "./outcomes.js";
import { NO_OUTPUT } from "./settle.js";
import type { Site } from "./site.js";
import type { RunResult } from "./types.js";

/** Acts on the machine's decision. Only an admitted request has an admission to hand to the backend. */
export async function launch(
  site: Site,
  hearing: Hearing,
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

function turnedAway({ flow: { context }, party: { id }, asked }: Hearing): RunResult {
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
