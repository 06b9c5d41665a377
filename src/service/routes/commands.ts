import type { Readable } from "node:stream";
import { z } from "zod";
import { SallyportError } from "../../errors.js";
import { handleOfJob } from "../../gate/job-handle.js";
import { ABANDONED_ENTRY } from "../../runtime/outcomes.js";
import { NO_OUTPUT } from "../../runtime/record.js";
import type { Handle, RunResult } from "../../runtime/types.js";
import { onAbort } from "../../signals.js";
import { anyRequestOf, commandOf, inputOf } from "../decode.js";
import type { Launch } from "../launches.js";
import { type Exchange, type Route, route } from "../route.js";
import { START_FRAME } from "../schemas/frames.js";
import { ANY_REQUEST, COMMAND, type CommandBody, INPUT, NOTHING, SIZE } from "../schemas/requests.js";
import { CHECK_RESULT, RUN_RESULT } from "../schemas/results.js";

export const COMMAND_ROUTES: readonly Route[] = [
  route({
    method: "POST",
    path: "/v1/check",
    summary: "Give the decision alone. It changes nothing.",
    role: "agent",
    input: ANY_REQUEST,
    output: CHECK_RESULT,
    handle: (body, exchange) => exchange.gate.check(anyRequestOf(body, exchange)),
  }),
  route({
    method: "POST",
    path: "/v1/run",
    summary: "Run a command to its end, or start a job.",
    role: "agent",
    input: COMMAND,
    output: RUN_RESULT,
    takesKey: true,
    handle: run,
  }),
  route({
    method: "POST",
    path: "/v1/start",
    summary: "Run a command, and stream its output.",
    role: "agent",
    input: COMMAND,
    output: START_FRAME,
    streams: true,
    takesKey: true,
    handle: start,
  }),
  route({
    method: "POST",
    path: "/v1/calls/:id/cancel",
    summary: "Cancel a queued request, or end a running one.",
    role: "agent",
    input: NOTHING,
    handle: async (_, { calls, token, id }) => calls.find(token, id).cancel(),
  }),
  route({
    method: "POST",
    path: "/v1/calls/:id/input",
    summary: "Write to the stdin of a command that was started with `stdin: true`.",
    role: "agent",
    input: INPUT,
    async handle(body, { calls, token, id }): Promise<void> {
      const stdin = calls.find(token, id).handle?.stdin;
      if (!stdin) throw new SallyportError("invalid-request", "This request takes no input.");
      // A command need not read its input.
      await new Promise((written) => stdin.write(inputOf(body), written));
      if (body.end) stdin.end();
    },
  }),
  route({
    method: "POST",
    path: "/v1/calls/:id/resize",
    summary: "Resize the terminal of a command that was started with `pty`.",
    role: "agent",
    input: SIZE,
    handle: async (size, { calls, token, id }) => calls.find(token, id).handle?.resize(size),
  }),
  route({
    method: "POST",
    path: "/v1/calls/:id/close",
    summary: "Close one of a command's outputs, as a reader that leaves a pipe does.",
    role: "agent",
    input: z.strictObject({ stream: z.enum(["stdout", "stderr"]) }),
    handle: async ({ stream }, { calls, token, id }) => void calls.find(token, id).handle?.[stream].destroy(),
  }),
  route({
    method: "POST",
    path: "/v1/calls/:id/wait",
    summary: "Answer once a started command has ended, even if its stream is not being read.",
    role: "agent",
    input: NOTHING,
    async handle(_, { calls, token, id, call }): Promise<void> {
      await Promise.race([calls.find(token, id).handle?.result, call.answered]);
    },
  }),
];

function run(body: CommandBody, exchange: Exchange): Promise<RunResult> {
  const request = commandOf(body, exchange);
  return launch({ ...body, owner: request.owner }, exchange, { start: () => exchange.gate.run(request) });
}

async function start(body: CommandBody, exchange: Exchange): Promise<void> {
  const { gate, call, stream, key } = exchange;
  const request = commandOf(body, exchange);
  if (key !== undefined && body.stdin === true && !body.background)
    throw new SallyportError(
      "invalid-request",
      "A key cannot cover input that comes later. Send it with the request.",
    );
  let relayed: Promise<unknown> | undefined;
  let result = await launch({ ...body, owner: request.owner }, exchange, {
    isFollowed: body.background === true,
    async start(): Promise<RunResult> {
      if (body.background) return gate.run(request);
      const handle = await gate.start(request);
      relayed = relay(handle, exchange);
      return handle.result;
    },
    join(first): void {
      if (body.background) return;
      // Its connection may be dead, and would hold the command's output back.
      first.stream.cut({ code: "key-in-use", message: "A repeat of this request has taken its place." });
      if (first.call.handle) relayed = stream.send({ type: "started", id: first.call.id, stdin: false });
    },
  });
  if (result.status === "running") {
    call.outliveClient();
    const handle = handleOfJob(gate, result, body.stdin === true, call.left);
    // A client that left before the job started has cancelled nothing.
    if (!call.left.aborted) onAbort(call.signal, handle.kill);
    relayed = relay(handle, exchange, result);
    result = await handle.result;
  }
  await (relayed ?? stream.send({ type: "started", id: result.id, stdin: false }));
  await stream.send({ type: "result", result });
}

function launch(
  body: CommandBody,
  exchange: Exchange,
  steps: Omit<Launch<RunResult>, "body" | "abandoned">,
): Promise<RunResult> {
  const mode = body.target === "host" ? "host-native" : "fresh-instance";
  const abandoned = (id: string): RunResult => ({
    id,
    mode,
    backend: null,
    ...NO_OUTPUT,
    ...ABANDONED_ENTRY,
  });
  return exchange.launches.run(exchange, { ...steps, body, abandoned });
}

/** Once the client has left, the output is still read, so that the command can end. */
async function relay(handle: Handle, { call, stream }: Exchange, job?: RunResult): Promise<void> {
  call.handle = handle;
  stream.push({ type: "started", id: handle.id, stdin: handle.stdin !== null, job });
  const copy = async (type: "stdout" | "stderr", source: Readable): Promise<void> => {
    for await (const chunk of source)
      await stream.send({ type, base64: (chunk as Buffer).toString("base64") });
  };
  await Promise.allSettled([copy("stdout", handle.stdout), copy("stderr", handle.stderr)]);
}
