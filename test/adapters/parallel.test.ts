import { describe, expect, test } from "vitest";
import { Toolbox } from "../../src/adapters/core/toolbox.js";
import { Turns } from "../../src/adapters/core/turns.js";
import { occupy, open } from "../gate/open.js";
import { scratch, waitFor } from "../support/index.js";
import { driver as aiSdk } from "./drivers/ai-sdk-7.js";
import { driver as deepagents } from "./drivers/deepagents.js";
import { driver as openai } from "./drivers/openai-agents.js";
import { ASKS, OPTIONS, openFor, POLICY } from "./framework.js";

const UNSHARED = { ...POLICY, entry: { occupied: false } };
const LANDLOCK = { ...POLICY, sandbox: { backend: "landlock" } };
const BUSY = { status: "refused", code: "occupied-unqualified" };

describe.each([
  ["the AI SDK", aiSdk],
  ["OpenAI Agents", openai],
  ["deepagents", deepagents],
])("parallel calls through %s", (_, driver) => {
  test.each([
    ["without occupied entry", UNSHARED],
    ["under Landlock", LANDLOCK],
  ])("all run %s, and each is still judged", async (_, policy) => {
    const { gate } = await openFor(policy);
    const commands = ["echo one", "echo two", "curl --version", "echo three"];
    const { saw } = await driver.send(
      gate,
      OPTIONS,
      commands.map((command) => driver.shell(command)),
    );
    expect(saw).toMatch(/one.*two.*Refused[^\n]*no downloads.*three/s);
  });

  test("ask while the owner is busy, and run once each", async () => {
    const { gate, made } = await openFor(UNSHARED);
    const { release } = await occupy(gate, OPTIONS.owner);
    const sent = driver.send(watched(gate, release), OPTIONS, [driver.shell(ASKS), driver.shell(ASKS)]);
    const { paused } = await sent;
    expect(await gate.approvals()).toHaveLength(2);
    await driver.resume(gate, OPTIONS, paused, [true, true]);
    expect([made(), await gate.approvals()]).toEqual([2, []]);
  });
});

/** Calls `onWait` whenever an adapter looks whether its owner is free. */
function watched(gate, onWait, list = (gate, only) => gate.owners(only)) {
  const owners = (only) => list(gate, only).finally(onWait);
  return new Proxy(gate, { get: (_, name) => (name === "owners" ? owners : gate[name].bind(gate)) });
}

test("deepagents' file tools take turns too", async () => {
  const { gate, write } = await openFor(LANDLOCK);
  for (const name of ["one", "two"]) write(name, `text ${name}`);
  const calls = ["one", "two"].map((name) => ["read_file", { file_path: `./${name}` }]);
  expect((await deepagents.send(gate, OPTIONS, calls)).saw).toMatch(/text one.*text two/s);
});

test("calls run side by side where the owner can be shared", async () => {
  const toolbox = new Toolbox((await openFor()).gate, OPTIONS, "read");
  const meet = (mine, theirs) =>
    toolbox.run({ command: `touch ${mine}; until [ -e ${theirs} ]; do sleep 0.05; done` });
  expect(await Promise.all([meet("a", "b"), meet("b", "a")])).toMatchObject([
    { exitCode: 0 },
    { exitCode: 0 },
  ]);
});

test("a call does not wait for a job, even one that starts while it waits", async () => {
  const { gate, records } = await openFor(UNSHARED);
  const toolbox = new Toolbox(gate, OPTIONS, "read");
  const { release } = await occupy(gate, OPTIONS.owner);
  const job = toolbox.run({ command: "sleep 120", background: true });
  await waitFor(() => records().some(({ conclusion }) => conclusion?.code === BUSY.code));
  const behind = toolbox.run({ command: "true" });
  await release();
  expect([await job, await behind]).toMatchObject([{ status: "running" }, BUSY]);
  expect(await toolbox.run({ command: "true" })).toMatchObject(BUSY);
});

test("a wait ends with the call's timeout or its signal, and the command does not run", async () => {
  const { gate, has } = await openFor(UNSHARED);
  const run = new AbortController();
  const { release } = await occupy(gate, OPTIONS.owner);
  const command = "touch ran";
  expect(await new Toolbox(gate, OPTIONS, "read").run({ command, timeoutMs: 50 })).toMatchObject(BUSY);
  const aborting = new Toolbox(
    watched(gate, () => run.abort()),
    OPTIONS,
    "read",
  );
  expect(await aborting.run({ command }, run.signal)).toMatchObject({ code: "cancelled" });
  await release();
  expect(has("ran")).toBe(false);
});

test("a call that waits for a person holds up no other", async () => {
  const asked = [];
  const onAsk = () => new Promise((answer) => asked.push(answer));
  const { gate, records } = await open(UNSHARED, scratch(), { onAsk });
  const toolbox = new Toolbox(gate, { ...OPTIONS, timeoutMs: 600_000 }, "read");
  const { release } = await occupy(gate, OPTIONS.owner);
  const [asking, plain] = [toolbox.run({ command: ASKS }), toolbox.run({ command: "true" })];
  await waitFor(() => records().filter(({ conclusion }) => conclusion?.code === BUSY.code).length === 2);
  await release();
  expect(await plain).toMatchObject({ exitCode: 0 });
  asked[0](true);
  expect(await asking).toMatchObject({ exitCode: 0 });
});

test.each([
  ["passes on", (gate, only) => gate.owners(only)],
  ["drops", (gate) => gate.owners()],
])("a call waits for its own owner alone, behind a wrapper that %s the name", async (_, list) => {
  const { gate } = await openFor(UNSHARED);
  await occupy(gate, `0 sorts before ${OPTIONS.owner}`);
  const { release } = await occupy(gate, OPTIONS.owner);
  const toolbox = new Toolbox(watched(gate, release, list), OPTIONS, "read");
  expect(await toolbox.run({ command: "true" })).toMatchObject({ exitCode: 0 });
});

test("a call that loses its turn to another caller waits again", async () => {
  const { gate } = await openFor(UNSHARED);
  let rival = await occupy(gate, OPTIONS.owner);
  let thefts = 0;
  const owners = async (only) => {
    await rival?.release();
    const vacant = await gate.owners(only);
    rival = thefts++ < 3 ? await occupy(gate, OPTIONS.owner) : null;
    return vacant;
  };
  const robbed = new Proxy(gate, { get: (_, name) => (name === "owners" ? owners : gate[name].bind(gate)) });
  expect(await new Toolbox(robbed, OPTIONS, "read").run({ command: "true" })).toMatchObject({ exitCode: 0 });
  expect(thefts).toBe(4);
});

test("1,024 calls wait, and the next is refused (a stand-in gate that stays busy)", async () => {
  const status = { ...OPTIONS, occupied: true, entries: 1, jobs: 0, queued: 0 };
  const turns = new Turns({ run: async () => BUSY, owners: async () => [status] }, OPTIONS.owner, 600_000);
  const run = new AbortController();
  let answered = 0;
  const calls = Array.from({ length: 1025 }, () =>
    turns.run({ command: "true", signal: run.signal }).finally(() => answered++),
  );
  expect([await calls.at(-1), answered]).toEqual([BUSY, 1]);
  run.abort();
  await Promise.all(calls);
});
