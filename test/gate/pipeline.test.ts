// The order of the pipeline's steps, with real state and checkpoints, and a backend that starts nothing.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { openContext } from "../../src/gate/context.js";
import { OpenGate } from "../../src/gate/gate.js";
import { BY_HOST, HOST_ACCESS } from "../../src/gate/symbols.js";
import { RequestFlow } from "../../src/machine/drive.js";
import { pinPolicy } from "../../src/operator/pin.js";
import { EntryCheckpoint } from "../../src/runtime/checkpoint.js";
import { probed } from "../../src/runtime/routes.js";
import { openStore } from "../../src/store/store.js";
import { FakeBackend } from "../../src/testing/fake-backend.js";
import { scratch } from "../support/index.js";
import { query, recordsIn } from "./open.js";

const [ALLOW, SHARED] = [{ default: "allow" }, { default: "allow", entry: { occupied: true } }];
const TRUE = { owner: "agent", argv: ["true"] };
const CAT = { owner: "agent", argv: ["cat"] };

afterEach(() => void vi.restoreAllMocks());

function deferred() {
  let resolve = () => {};
  const promise = new Promise((settle) => {
    resolve = settle;
  });
  return Object.assign(promise, { resolve });
}

/** `steps` lists what the backend was asked. `hooks` run at those steps, and `cat` runs until `release`. */
async function open(policy = ALLOW, { where = scratch(), onAsk } = {}) {
  const [steps, hooks, release] = [[], {}, deferred()];
  const step = (name, ...given) => steps.push(name) && hooks[name]?.(...given);
  const backend = new FakeBackend(async (plan) => {
    await step("run", plan);
    return plan.invocation.argv?.[0] === "cat" ? release.then(() => ({})) : { stdout: "out" };
  });
  const build = backend.build.bind(backend);
  backend.build = async (plan, launch) => {
    await step("build", plan);
    if (plan.instance?.id === plan.id) await launch.recordHolder("holder");
    const apply = async (covers) => (await step("cover", covers)) ?? [];
    return {
      ...(await build(plan)),
      covering: { apply, edits: async () => [], pause() {}, resume() {}, close() {} },
    };
  };
  if (policy.entry) {
    backend.instances = { testIsolation: async () => ({ found: "passed" }) };
    // This kind is revived from its spec, and proves no holder alive.
    backend.spec = JSON.stringify({ kind: "host", helpers: {} });
  }
  const { workspace, state } = where;
  const store = await openStore(state);
  const options = { workspace, approver: onAsk ? { onAsk, timeoutMs: 60_000 } : null };
  const context = await openContext(store, options, await pinPolicy({ policy, workspace, state }), () => []);
  const route = await probed(store, { found: backend }, { afresh: false });
  if (policy.entry) await route.isolation.test({ afresh: false });
  context.routes.for = () => route;
  const gate = new OpenGate(Object.assign(context, { touchesFiles: true }));
  onTestFinished(() => gate.close());
  const decisions = () => recordsIn(state).filter(({ kind }) => kind === "decision");
  const states = () =>
    recordsIn(state).map((record) => record.conclusion?.state ?? record.status ?? record.kind);
  return { ...where, where, gate, context, store, backend, steps, hooks, release, decisions, states };
}

/** Runs `before` ahead of the next call of a method. */
function ahead(object, method, before) {
  const real = object[method];
  vi.spyOn(object, method).mockImplementationOnce(async function (...given) {
    await before();
    return real.apply(this, given);
  });
}

test("a command is recorded on disk, covered and run, and then its changes are held, listed and undone", async () => {
  const { gate, store, steps, hooks, write, workspace, states } = await open();
  write(".env", "KEY=dummy-4f9c2e71b8a3d605\n");
  ahead(store.database, "flush", () => setImmediate().then(() => steps.push("flush")));
  gate.on("decision", () => steps.push("decision"));
  hooks.cover = (covers) => void expect(covers.map(({ path }) => path)).toContain(join(workspace, ".env"));
  hooks.run = () => [write("made", ""), write(".envrc", "planted")];
  const result = await gate.run(TRUE);
  expect(result).toMatchObject({
    status: "exited",
    stdout: "out",
    held: [".envrc"],
    changes: { added: ["made"] },
  });
  expect(await gate.undo(result.id)).toMatchObject({ status: "done" });
  expect(steps).toEqual(["flush", "decision", "build", "cover", "run", "decision"]);
  expect([existsSync(join(workspace, "made")), states().at(-1)]).toEqual([false, "exited"]);
});

test("the output of a started command waits for a late reader", async () => {
  const { gate } = await open();
  const handle = await gate.start(TRUE);
  expect(await handle.result).toMatchObject({ status: "exited" });
  expect(await text(handle.stdout)).toBe("out");
});

test("a check writes nothing, a proposal only its question, and a refusal only its record", async () => {
  const rule = [
    { id: "no", decision: "deny", command: ["rm"] },
    { id: "yes", decision: "allow", command: ["true"] },
  ];
  const { gate, store, steps, states } = await open({ default: "ask", rule });
  expect((await gate.check(TRUE)).decision).toBe("allow");
  expect(await gate.propose(TRUE, "a")).toBeNull();
  expect(states()).toEqual([]);
  expect(await gate.propose(CAT, "a")).toMatchObject({ reference: "a" });
  ahead(store.database, "flush", () => setImmediate().then(() => steps.push("flush")));
  expect(await gate.run({ argv: ["rm"] })).toMatchObject({ status: "refused" });
  expect([steps, states()]).toEqual([["flush"], ["refused", "refused"]]);
  await expect(gate.run({ argv: [] })).rejects.toThrow("argv");
  await expect(gate.undo(1)).rejects.toThrow("id");
});

test.each([
  ["allow", ["admitted", "failed"]],
  ["deny", ["refused"]],
])(
  "if a decision to %s does not reach the disk, nothing starts and the caller hears",
  async (verdict, recorded) => {
    const { gate, store, steps, states } = await open({ default: verdict });
    vi.spyOn(store.database, "flush").mockRejectedValueOnce(new Error("i/o error"));
    await expect(gate.run(TRUE)).rejects.toThrow("i/o error");
    await gate.close();
    expect([steps, states()]).toEqual([[], recorded]);
  },
);

test.each([false, true])("without a checkpoint nothing starts (a job: %s)", async (background) => {
  const { gate, context, steps } = await open();
  vi.spyOn(context.checkpoints, "take").mockRejectedValueOnce(new Error("full"));
  expect(await gate.run({ ...TRUE, background })).toMatchObject({ code: "checkpoint-failed" });
  expect(steps).toEqual([]);
});

test.each([
  ["build", ["build"]],
  ["cover", ["build", "cover"]],
])("a sandbox that fails at its %s is neither started nor tried again", async (step, taken) => {
  const { gate, steps, hooks, states, write } = await open();
  write(".envrc", "");
  hooks[step] = () => Promise.reject(new Error("no room"));
  expect(await gate.run(TRUE)).toMatchObject({ status: "failed" });
  expect([steps, states()]).toEqual([taken, ["admitted", "failed"]]);
});

test("the machine judges a request, and a check, with the variables that its owner carries", async () => {
  const { gate } = await open();
  const decide = vi.spyOn(RequestFlow.prototype, "decide");
  const request = { owner: "agent", command: "true", carryEnv: true };
  await gate.check(request);
  await gate.run(request);
  expect(decide.mock.calls.map(([, , { variables }]) => "PATH" in variables.environment)).toEqual([
    true,
    true,
  ]);
});

test("a job is described without its credentials and left to a keeper, unless it was aborted meanwhile", async () => {
  const { gate, store, steps, state } = await open();
  const job = { argv: ["true", "--password=hunter22"], background: true };
  const afterCheckpoint = (action) => {
    const { take } = EntryCheckpoint.prototype;
    const spy = vi.spyOn(EntryCheckpoint.prototype, "take").mockImplementationOnce(function (...given) {
      spy.mockRestore();
      return take.apply(this, given).then(action);
    });
  };
  // A hand-over first asks for the lease, and is stopped there.
  const stopHandOver = () =>
    vi.spyOn(store.leases, "own").mockImplementationOnce(() => {
      throw new Error("handed over");
    });
  afterCheckpoint(stopHandOver);
  await expect(gate.run(job)).rejects.toThrow("handed over");
  expect(JSON.stringify(query(state, "SELECT * FROM jobs"))).toMatch(/^(?!.*hunter22).*--password/);
  const abort = new AbortController();
  afterCheckpoint(() => [stopHandOver(), abort.abort()]);
  expect(await gate.run({ ...job, signal: abort.signal })).toMatchObject({ status: "killed" });
  expect(steps).toEqual([]);
});

test("a request waits its turn, and is then observed afresh", async () => {
  const { gate, release, write, states, backend } = await open({
    default: "allow",
    sandbox: { hide: ["key"] },
  });
  const first = await gate.start(CAT);
  expect(await gate.check({ ...TRUE, wait: true })).toMatchObject({
    decision: "allow",
    mode: "fresh-instance",
  });
  expect((await gate.check(TRUE)).decision).toBe("deny");
  const rest = [1, 2].map(() => gate.run({ ...TRUE, wait: true }));
  await expect.poll(states).toEqual(["admitted", "queued", "queued"]);
  const hidden = write("key", "");
  release.resolve();
  expect((await Promise.all([first.result, ...rest])).map(({ status }) => status)).toEqual(
    Array(3).fill("exited"),
  );
  expect(backend.launched[1].view.mounts).toContainEqual(
    expect.objectContaining({ kind: "hide", path: hidden }),
  );
  expect(states().join()).toBe("admitted,queued,queued,changes,exited,admitted,exited,admitted,exited");
});

test("a request whose place in the queue does not reach the disk gives that place up", async () => {
  const { gate, store, release } = await open();
  const first = await gate.start(CAT);
  vi.spyOn(store.database, "flush").mockRejectedValueOnce(new Error("i/o error"));
  await expect(gate.run({ ...TRUE, wait: true })).rejects.toThrow("i/o error");
  const next = gate.run({ ...TRUE, wait: true });
  await new Promise((resolve) => gate.on("decision", resolve));
  release.resolve();
  expect([(await first.result).status, (await next).status]).toEqual(["exited", "exited"]);
});

test("what a dead gate left is recorded before the next decision", async () => {
  const { gate, store, release, states } = await open();
  await gate.start(CAT);
  vi.spyOn(store.leases, "isHeld").mockReturnValueOnce(false);
  expect(await gate.run(TRUE)).toMatchObject({ status: "exited" });
  expect(states().join()).toBe("admitted,uncertain,admitted,exited");
  release.resolve();
});

test.each([
  [true, "exited"],
  [false, "refused"],
])("an approver's answer of %s is awaited, recorded and used once", async (answer, status) => {
  const onAsk = vi.fn(async () => answer);
  const { gate, decisions } = await open({ default: "ask" }, { onAsk });
  for (const _ of [1, 2]) expect((await gate.run(TRUE)).status).toBe(status);
  expect(onAsk).toHaveBeenCalledTimes(2);
  expect(decisions().at(-1).approval).toMatchObject({ state: answer ? "granted" : "denied" });
});

test("a check sees a stored grant, and does not use it up", async () => {
  const { gate } = await open({ default: "ask" });
  await gate.approve((await gate.propose(TRUE, "a")).id);
  expect([(await gate.check(TRUE)).decision, (await gate.run(TRUE)).status]).toEqual(["allow", "exited"]);
});

test("a record has what a replay needs, and no value of a variable or credential", async () => {
  const { gate, decisions, state, write } = await open({
    default: "allow",
    sandbox: { unprotect: ["dotenv"] },
  });
  const token = `ghp_${"a1B2".repeat(9)}`;
  await gate.run({ argv: [write(token, "", 0o755)], env: { NAME: "some-value" } });
  await gate.files.read({ path: token, [BY_HOST]: {} });
  await gate.run({ command: "$(".repeat(110) + ")".repeat(110) });
  const [command, file, deep] = decisions();
  expect(JSON.stringify([command, file])).not.toMatch(/a1B2|some-value/);
  expect(command).toMatchObject({
    unprotect: ["dotenv"],
    request: { variables: expect.arrayContaining(["NAME"]) },
  });
  expect(command.observation.evidence.view).toEqual({ found: expect.any(String) });
  expect([file.request.file.operation, deep.beyondLimits]).toEqual(["read", true]);
  expect(Object.keys(command).join()).not.toMatch(/approval|beyondLimits/);
  expect(query(state, "SELECT key FROM facts WHERE key LIKE 'worktree:%'")).toHaveLength(1);
});

test("a file operation fails unless its script says what it opened, or the host has done it", async () => {
  const { gate, write, workspace } = await open();
  const path = write("file", "text");
  expect(await gate.files.read({ path })).toMatchObject({ status: "failed" });
  await gate.run(TRUE);
  const request = { operation: "write", path: join(workspace, "new"), content: "" };
  const { earlier } = await gate[HOST_ACCESS](request);
  write("new", "");
  expect(await gate.files.write({ ...request, [BY_HOST]: { earlier } })).toMatchObject({
    status: "done",
    changes: { added: ["new"] },
  });
});

test.each([
  ["the write lock", "refused", ({ store }) => [store.database, "locked"]],
  ["the disk", "killed", ({ store }) => [store.database, "flush"]],
])(
  "a request that is aborted while it waits for %s is answered, and never starts",
  async (_, status, waitsIn) => {
    const opened = await open();
    const [abort, free] = [new AbortController(), deferred()];
    ahead(...waitsIn(opened), () => abort.abort() ?? free);
    expect(await opened.gate.run({ ...TRUE, signal: abort.signal })).toMatchObject({ status });
    free.resolve();
    await opened.gate.close();
    expect([opened.steps.includes("run"), opened.states().at(-1)]).toEqual([false, status]);
  },
);

test("a request is not decided while its owner's instance starts", async () => {
  const { gate, hooks, release, store, decisions } = await open(SHARED);
  const [building, built, waits] = [deferred(), deferred(), deferred()];
  hooks.build = () => building.resolve() ?? built;
  onTestFinished(() => [built.resolve(), release.resolve()]);
  const first = gate.start(CAT);
  await building;
  expect(await gate.check(TRUE)).toMatchObject({ decision: "allow", mode: "occupied-container" });
  ahead(store.database.changes, "next", waits.resolve);
  const second = gate.run(TRUE);
  await Promise.race([waits, second]);
  expect(decisions()).toHaveLength(1);
  built.resolve();
  await first;
  release.resolve();
  await second;
  expect(decisions().length).toBeGreaterThan(1);
});
