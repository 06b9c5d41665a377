import { z } from "zod";
import { SallyportError } from "../../errors.js";
import { onAbort } from "../../signals.js";
import { isFor } from "../access.js";
import { EVENT_NAMES } from "../frames.js";
import { type Exchange, type Route, route } from "../route.js";
import { EVENT_FRAME } from "../schemas/frames.js";
import { NOTHING } from "../schemas/requests.js";
import { DIAGNOSIS, GC_RESULT, TOKEN } from "../schemas/results.js";
import { COUNT, FLAG } from "../schemas/shape.js";

const MAX_UNSENT_BYTES: number = 4 * 1024 * 1024;

export const GATE_ROUTES: readonly Route[] = [
  route({
    method: "GET",
    path: "/v1/token",
    summary: "Say whose token this is.",
    role: "agent",
    input: NOTHING,
    output: TOKEN,
    handle: async (_, { token }) => token,
  }),
  route({
    method: "GET",
    path: "/v1/events",
    summary: "Stream the gate's events.",
    role: "agent",
    input: NOTHING,
    output: EVENT_FRAME,
    streams: true,
    handle: (_, exchange) => streamEvents(exchange),
  }),
  route({
    method: "POST",
    path: "/v1/gc",
    summary: "Remove what has expired from the state folder.",
    role: "approver",
    input: z.strictObject({ olderThanMs: COUNT, dryRun: FLAG }),
    output: GC_RESULT,
    handle: (options, { gate }) => gate.gc(options),
  }),
  route({
    method: "GET",
    path: "/v1/doctor",
    summary: "Probe the host, and say what it can enforce.",
    role: "approver",
    input: NOTHING,
    output: z.array(DIAGNOSIS),
    handle: (_, { gate }) => gate.doctor(),
  }),
];

async function streamEvents({ gate, context, token, call, stream }: Exchange): Promise<void> {
  const stops = EVENT_NAMES.map((name) =>
    gate.on(name, (event) => {
      if (stream.unsentBytes > MAX_UNSENT_BYTES) call.cancel();
      else if (isFor(token, "owner" in event ? event.owner : null))
        stream.push({ type: "event", name, event });
    }),
  );
  stream.push({ type: "listening" });
  await new Promise<void>((resolve) => {
    stops.push(onAbort(call.signal, resolve), onAbort(context.calls.closing, resolve));
  });
  for (const stop of stops) stop();
  context.calls.requireOpen();
  throw new SallyportError("too-slow", "The stream was cancelled, or its reader fell too far behind.");
}
