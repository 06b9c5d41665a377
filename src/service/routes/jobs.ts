import { z } from "zod";
import { SallyportError } from "../../errors.js";
import { findJob } from "../../runtime/jobs/results.js";
import type { LogGap } from "../../runtime/types.js";
import { isFor, ownOf } from "../access.js";
import { inputOf } from "../decode.js";
import { type Exchange, type Route, route } from "../route.js";
import { FOLLOW_FRAME } from "../schemas/frames.js";
import { INPUT, LOG_QUERY, NOTHING, QUERY_COUNT, SIZE } from "../schemas/requests.js";
import { JOB, LOG_PAGE, RUN_RESULT } from "../schemas/results.js";
import { COUNT } from "../schemas/shape.js";

export const JOB_ROUTES: readonly Route[] = [
  route({
    method: "GET",
    path: "/v1/jobs",
    summary: "List the jobs, oldest first.",
    role: "agent",
    input: NOTHING,
    output: z.array(JOB),
    handle: async (_, { gate, token }) => ownOf(token, await gate.jobs()),
  }),
  jobRoute({
    method: "GET",
    path: "/v1/jobs/:id/logs",
    summary: "Read a page of a job's output.",
    input: LOG_QUERY,
    output: LOG_PAGE,
    handle: (options, { gate, id }) => gate.logs(id, options),
  }),
  jobRoute({
    method: "GET",
    path: "/v1/jobs/:id/follow",
    summary: "Stream a job's output until it ends.",
    input: z.strictObject({ offset: QUERY_COUNT }),
    output: FOLLOW_FRAME,
    streams: true,
    async handle({ offset }, { gate, context, id, call, stream }): Promise<void> {
      // A quiet job would keep the client waiting for the headers.
      stream.open();
      const onGap = (gap: LogGap): void => stream.push({ type: "gap", gap });
      for await (const chunk of gate.follow(id, { offset, onGap, signal: call.signal }))
        await stream.send({ type: "stdout", base64: chunk.toString("base64") });
      // A shutdown must not pass for the job's end.
      context.calls.requireOpen();
      await stream.send({ type: "end" });
    },
  }),
  jobRoute({
    method: "POST",
    path: "/v1/jobs/:id/wait",
    summary: "Wait for a job's result. It is `running` if the wait ended first.",
    input: z.strictObject({ timeoutMs: COUNT }),
    output: RUN_RESULT,
    handle: (options, { gate, id, call }) => gate.wait(id, { ...options, signal: call.signal }),
  }),
  jobRoute({
    method: "POST",
    path: "/v1/jobs/:id/kill",
    summary: "End a job.",
    input: NOTHING,
    output: RUN_RESULT,
    handle: (_, { gate, id }) => gate.kill(id),
  }),
  jobRoute({
    method: "POST",
    path: "/v1/jobs/:id/send",
    summary: "Write to a job's stdin.",
    input: INPUT,
    handle: (body, { gate, id }) => gate.send(id, inputOf(body), { end: body.end }),
  }),
  jobRoute({
    method: "POST",
    path: "/v1/jobs/:id/resize",
    summary: "Resize a job's terminal.",
    input: SIZE,
    handle: (size, { gate, id }) => gate.resize(id, size),
  }),
];

function jobRoute<Input>(definition: Omit<Route<Input>, "role">): Route {
  const handle = async (input: Input, exchange: Exchange): Promise<unknown> => {
    await requireOwnJob(exchange);
    return definition.handle(input, exchange);
  };
  return route({ ...definition, role: "agent", handle });
}

/** Another owner's job is as good as absent. */
async function requireOwnJob({ context: { store, workspace }, token, id }: Exchange): Promise<void> {
  if (!isFor(token, (await findJob(store, id, workspace)).owner))
    throw new SallyportError("not-found", "No job has this id. One that ended long ago may have expired.");
}
