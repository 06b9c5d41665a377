import { once } from "node:events";
import { createServer } from "node:http";
import { context, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { expect, it, onTestFinished } from "vitest";
import { scratch, scriptValue, waitFor } from "../support/index.js";
import { open } from "./open.js";

const POLICY = {
  default: "allow",
  rule: [
    { id: "no-rm", decision: "deny", command: ["rm"] },
    { id: "ask-touch", decision: "ask", command: ["touch"] },
  ],
};

async function watched({ processors = [], policy = POLICY, options = {} } = {}) {
  const exporter = new InMemorySpanExporter();
  const spanProcessors = [new SimpleSpanProcessor(exporter), ...processors];
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors }));
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  onTestFinished(() => {
    trace.disable();
    context.disable();
  });
  const opened = await open(policy, scratch(), options);
  const events = [];
  for (const name of ["decision", "outcome", "job-ended"])
    opened.gate.on(name, (event) => events.push({ name, ...event }));
  return { ...opened, events, spans: () => exporter.getFinishedSpans() };
}

it("tells of a decision and its outcome before `run` resolves, in a span under the caller's", async () => {
  const { gate, workspace, events, spans } = await watched();
  const parent = trace.getTracer("host").startSpan("turn");
  const { id } = await context.with(trace.setSpan(context.active(), parent), () =>
    gate.run({ owner: "a", argv: ["false"] }),
  );
  const about = { id, owner: "a", workspace, mode: "fresh-instance", atMs: expect.any(Number) };
  expect(events).toEqual([
    {
      ...{ name: "decision", ...about, target: "sandbox", state: "admitted", decision: "allow", code: null },
      ...{ rules: [], programs: ["false"], policyDigest: expect.any(String) },
    },
    {
      name: "outcome",
      ...about,
      status: "exited",
      backend: "bubblewrap",
      exitCode: 1,
      durationMs: expect.any(Number),
    },
  ]);
  expect(spans()).toHaveLength(1);
  expect(spans()[0]).toMatchObject({
    name: "sallyport.request",
    parentSpanContext: { spanId: parent.spanContext().spanId },
    status: { code: SpanStatusCode.UNSET },
    attributes: { "sallyport.id": id, "sallyport.decision": "allow", "sallyport.exit_code": 1 },
  });
});

it("gives one event for each decision record, none for a check, and marks only failures as errors", async () => {
  const { gate, events, spans, records } = await watched({ options: { onAsk: () => true } });
  await gate.check({ command: "rm a" });
  await gate.run({ command: "rm a" });
  await gate.run({ command: "touch a" });
  await gate.propose({ command: "touch b" }, "call-1");
  await gate.run({ argv: ["no-such-program"] });
  const told = events.filter(({ name }) => name === "decision").map(({ id, state }) => [id, state]);
  const recorded = records().filter(({ kind }) => kind === "decision");
  expect(told).toEqual(recorded.map(({ id, conclusion }) => [id, conclusion.state]));
  expect(
    spans().map((span) => [span.events.map((at) => at.attributes["sallyport.state"]), span.status.code]),
  ).toEqual([
    [["refused"], SpanStatusCode.UNSET],
    [["awaiting", "admitted"], SpanStatusCode.UNSET],
    [["refused"], SpanStatusCode.UNSET],
    [["unstartable"], SpanStatusCode.ERROR],
  ]);
});

it("lets no argument, variable, input or output through", async () => {
  const servers = [createServer(), createServer()].map((server) => server.listen(0, "127.0.0.1"));
  onTestFinished(() => servers.forEach((server) => void server.close()));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const [listed, unlisted] = servers.map((server) => `127.0.0.1:${server.address().port}`);
  const policy = { ...POLICY, sandbox: { env: ["NOTE"], network: [listed] } };
  const { gate, events, spans } = await watched({ policy });
  const more = { env: { NOTE: "canary" }, stdin: "canary" };
  const commands = [
    "echo canary; cat; echo $NOTE >&2",
    "rm canary",
    "touch canary",
    "env -u canary sh -c 'ls canary'",
  ];
  for (const command of commands) await gate.run({ command, ...more });
  await gate.run({ command: "echo --password=dir/canary1234; dir/canary1234" });
  const fetched = await gate.run({ command: `curl -s --noproxy '' http://${unlisted}/canary` });
  await gate.run({ argv: ["echo", "canary"], background: true });
  await waitFor(() => events.some(({ name }) => name === "job-ended"));
  expect(fetched.refusedHosts).toEqual([unlisted]);
  expect(events).toContainEqual(expect.objectContaining({ id: fetched.id, refusedHostCount: 1 }));
  expect(spans()).toHaveLength(7);
  const exported = spans().map(({ name, attributes, events, status }) => [name, attributes, events, status]);
  expect(JSON.stringify([events, exported])).not.toMatch(/canary|127\.0\.0\.1/);
});

it.each(["onStart", "onEnd"])(
  "is not swayed by a listener's changes, or a processor that throws in %s",
  async (step) => {
    const fail = () => {
      throw new Error("broken");
    };
    const { gate, events } = await watched({ processors: [{ onStart() {}, onEnd() {}, [step]: fail }] });
    gate.on("decision", (event) => event.programs.push("changed"));
    expect(await gate.run({ argv: ["true"] })).toMatchObject({ status: "exited", exitCode: 0 });
    expect(events).toMatchObject([{ programs: ["true"] }, { status: "exited" }]);
  },
);

it("leaves a listener's exception to the host, and loads no tracing without a provider", async () => {
  const source = `const thrown = [];
    process.on("uncaughtException", ({ message }) => thrown.push(message));
    const gate = await openGate({ state, workspace });
    gate.on("decision", () => { throw new Error("mine"); });
    const { status } = await gate.run({ argv: ["true"] });
    await gate.close();
    const loaded = Object.keys((await import("node:module")).createRequire(dist).cache);
    print([status, thrown, loaded.filter((file) => file.includes("opentelemetry"))]);`;
  expect(await scriptValue(scratch(), source)).toEqual(["exited", ["mine"], []]);
});
