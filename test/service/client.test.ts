import { createReadStream, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { connect } from "sallyport/client";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { driver as aiSdk } from "../adapters/drivers/ai-sdk-7.js";
import { driver as deepagents } from "../adapters/drivers/deepagents.js";
import { driver as openAi } from "../adapters/drivers/openai-agents.js";
import {
  lastingScratch,
  processesWith,
  runScript,
  scriptValue,
  sleepersWith,
  uniqueMarker,
  waitFor,
} from "../support/index.js";
import { lastingService, makeToken, recordsOf } from "./support.js";

const POLICY = `default = "allow"
entry.occupied = true
rule = [{ id = "ask", decision = "ask", command = ["mktemp"] }]
file_rule = [{ id = "ask-file", decision = "ask", operations = ["write"], paths = ["asked.txt"] }]`;
const where = lastingScratch();
const [token, approverToken] = [makeToken(where, "agent"), makeToken(where, "ada", "approver")];
let service = null;

beforeAll(async () => {
  service = await lastingService(where, ["--policy", where.write("../policy.toml", POLICY)]);
});
afterAll(async () => {
  await using gate = await connect({ url: service.url, token });
  for (const { owner } of await gate.owners()) await gate.stop(owner);
  await service.stop("SIGTERM");
  where.remove();
});

async function open(options = {}) {
  const gate = await connect({ url: service.url, token, ...options });
  onTestFinished(() => gate.close());
  return gate;
}

test("connect names what is wrong", async () => {
  const { url } = service;
  for (const [options, code, cause] of [
    [{ url, token: "wrong" }, "unauthorized", "token"],
    [{ url, token, approverToken: token }, "forbidden", "agent's token"],
    [{ url: "http://gate.invalid", token }, "invalid-options", "in the clear"],
    [{ url: "localhost:7411", token }, "invalid-options", "unix:PATH"],
    [{ url: `unix:${where.outside}/absent`, token }, "unreachable", "ENOENT"],
    [{ url, token: "a\nb" }, "invalid-options", "token create"],
  ])
    await expect(connect(options)).rejects.toMatchObject({ code, message: expect.stringContaining(cause) });
});

test("a program finds the service by its environment, loads no native module, and exits without close()", async () => {
  const source = `const gate = await (await import(dist + "client/index.js")).connect();
    const { stdout } = await gate.run({ command: "echo hi" });
    print([stdout, process.report.getReport().sharedObjects.filter((path) => path.endsWith(".node"))]);`;
  const env = { SALLYPORT_URL: service.url, SALLYPORT_TOKEN: `${token}\r\n` };
  expect(await scriptValue(where, source, { env })).toEqual(["hi\n", []]);
});

test("bytes go both ways whole: as input, a stream, and a file", async () => {
  const gate = await open();
  const bytes = Buffer.from(Array.from({ length: 6_000_000 }, (_, at) => at % 251));
  const handle = await gate.start({ argv: ["cat"], stdin: true, maxOutputBytes: 0 });
  handle.stdin.end(bytes);
  expect((await buffer(handle.stdout)).equals(bytes)).toBe(true);
  for (const stdin of [bytes, Readable.from([bytes])])
    expect((await gate.run({ argv: ["wc", "-c"], stdin })).stdout).toBe("6000000\n");
  await gate.files.write({ path: "bytes", content: bytes });
  expect((await gate.files.read({ path: "bytes", encoding: "bytes" })).content.equals(bytes)).toBe(true);
  await expect(gate.run({ argv: ["true"], timeout: 1 })).rejects.toMatchObject({ code: "invalid-request" });
});

test("a signal cancels a request before it is sent, in the queue and while it runs; close() ends the rest", async () => {
  const gate = await open();
  const [marker, queued, running] = [uniqueMarker(), new AbortController(), new AbortController()];
  const never = { owner: "queue", command: "echo > never", wait: true };
  expect(await gate.run({ ...never, signal: AbortSignal.abort() })).toMatchObject({ code: "cancelled" });
  const first = gate.run({ owner: "queue", argv: ["sleep", marker], signal: running.signal });
  const unread = await gate.start({ command: `yes & sleep ${marker}` });
  await waitFor(() => sleepersWith(marker).length === 2);
  const second = gate.run({ ...never, signal: queued.signal });
  await waitFor(async () => (await gate.owners("queue"))[0].queued === 1);
  queued.abort();
  expect(await second).toMatchObject({ status: "refused", code: "cancelled" });
  running.abort();
  expect(await first).toMatchObject({ status: "killed" });
  await gate.close();
  expect([(await unread.result).status, processesWith(marker)]).toEqual(["killed", []]);
  expect(existsSync(join(where.workspace, "never"))).toBe(false);
  await expect(gate.jobs()).rejects.toMatchObject({ code: "gate-closed" });
});

test("a body that is too large, or a burst of calls, neither ends the host nor makes it warn", async () => {
  const source = `const gate = await (await import(dist + "client/index.js")).connect();
    const codes = new Set();
    for (let round = 0; round < 3; round++) {
      await gate.run({ argv: ["true"] });
      await gate.run({ argv: ["cat"], stdin: Buffer.alloc(30e6) }).catch(({ code }) => codes.add(code));
    }
    await Promise.all(Array.from({ length: 500 }, () => gate.owners()));
    print([...codes]);`;
  const env = { SALLYPORT_URL: service.url, SALLYPORT_TOKEN: token };
  expect(await runScript(where, source, { env })).toMatchObject({
    exitCode: 0,
    stdout: '["too-large"]\n',
    stderr: "",
  });
});

test("a stream that fails, as input, ends the command and not the host", async () => {
  const gate = await open();
  const cut = new Readable({ read: () => void cut.destroy() });
  for (const source of [
    () => createReadStream(join(where.outside, "absent")),
    () => Readable.from([{}]),
    () => cut,
  ])
    expect(await gate.run({ argv: ["cat"], stdin: source() })).toMatchObject({ status: "killed" });
  await expect(gate.run({ argv: ["env"], env: new Map([["A", "b"]]) })).rejects.toThrow("env:");
});

test("a handle has its result with its output unread, and closing a stream reaches the command", async () => {
  const gate = await open();
  const unread = await gate.start({ argv: ["yes"], owner: "unread" });
  await waitFor(() => unread.stdout.readableLength >= 2 ** 20);
  await gate.stop("unread");
  expect(await unread.result).toMatchObject({ status: "killed" });
  const [yes, cat] = [await gate.start({ argv: ["yes"] }), await gate.start({ argv: ["cat"], stdin: true })];
  for await (const _ of yes.stdout) break;
  cat.stdin.destroy();
  expect([await yes.result, await cat.result]).toMatchObject([{ status: "exited" }, { exitCode: 0 }]);
});

test("more calls than the service has connections wait in the client, and can be cancelled", async () => {
  const gate = await open();
  const { id } = await gate.run({ argv: ["sleep", uniqueMarker()], background: true });
  const all = new AbortController();
  const waits = Promise.all(Array.from({ length: 1100 }, () => gate.wait(id, { signal: all.signal })));
  const connections = async () =>
    /^sallyport_connections (\d+)/m.exec(await (await fetch(`${service.url}/metrics`)).text())[1];
  await waitFor(async () => Number(await connections()) > 256);
  all.abort();
  expect(new Set((await waits).map(({ status }) => status))).toEqual(new Set(["running"]));
  await gate.kill(id);
});

test("a repeated stream takes the place of one that is stalled", async () => {
  const gate = await open();
  const request = { command: "yes | head -c 60000000", idempotencyKey: "stalled", maxOutputBytes: 2 };
  const first = await gate.start(request);
  await waitFor(() => first.stdout.readableLength >= 2 ** 20);
  const second = await gate.start(request);
  expect(await second.result).toMatchObject({ id: first.id, exitCode: 0 });
  await expect(
    gate.run({ argv: ["cat"], stdin: Readable.from("a"), idempotencyKey: "later" }),
  ).rejects.toThrow("cannot cover");
});

test("a job outlives its client, and another follows it and hears of its end", async () => {
  const [first, gate] = [await open(), await open()];
  const late = new AbortController();
  const handle = await first.start({ argv: ["cat"], background: true, stdin: true, signal: late.signal });
  late.abort();
  await new Promise((written) => handle.stdin.write("one ", written));
  await first.close();
  expect(await handle.result).toMatchObject({ status: "running" });
  const heard = [];
  gate.on("job-ended", ({ id }) => heard.push(id));
  expect(await gate.wait(handle.id, { signal: AbortSignal.timeout(50) })).toMatchObject({
    status: "running",
  });
  await gate.send(handle.id, Buffer.from("two"), { end: true });
  expect(await text(gate.follow(handle.id))).toBe("one two");
  await expect.poll(() => heard).toEqual([handle.id]);
  await expect(gate.kill("..")).rejects.toMatchObject({ code: "not-found" });
});

test("an approver's token answers and undoes, and brings no remedy to a command's result", async () => {
  const [agent, gate] = [await open(), await open({ approverToken })];
  const request = { command: "mktemp once.XXXX" };
  const refused = await gate.run(request);
  expect(refused).not.toHaveProperty("remedy");
  await expect(agent.approve(refused.approvalId)).rejects.toMatchObject({ code: "forbidden" });
  await gate.approve(refused.approvalId, { until: new Date(Date.now() + 60_000) });
  const { id } = await gate.run({ ...request, idempotencyKey: "once" });
  expect(await gate.run({ ...request, idempotencyKey: "once" })).toMatchObject({ id });
  expect(await gate.undo(id)).toMatchObject({
    status: "done",
    changes: { deleted: [expect.stringMatching(/^once/)] },
  });
});

describe.each(Object.entries({ aiSdk, openAi, deepagents }))("the adapter %s", (name, driver) => {
  const options = { owner: name };
  const made = (prefix) => readdirSync(where.workspace).filter((file) => file.startsWith(prefix)).length;

  test("asks through its framework, with an approver's token", async () => {
    const gate = await open({ approverToken });
    await driver.send(gate, options, [driver.shell("export KEPT=kept")]);
    expect((await driver.send(gate, options, [driver.shell("echo $KEPT")])).saw).toContain("kept");
    for (const isApproved of [false, true]) {
      const { paused } = await driver.send(gate, options, [driver.shell(`mktemp ${name}-a.XXXX`)]);
      await driver.resume(gate, options, paused, [isApproved]);
      expect(made(`${name}-a`)).toBe(Number(isApproved));
    }
    expect(recordsOf(where).findLast(({ kind }) => kind === "answer").approver.by).toBe("ada");
  });

  test("gives the pending approval's id, without one", async () => {
    const [gate, approver] = [await open(), await open({ approverToken })];
    const calls = [
      driver.shell(`mktemp ${name}-b.XXXX`),
      driver.write(join(where.workspace, "asked.txt"), name),
    ];
    for (const call of calls) {
      const { saw, paused } = await driver.send(gate, options, [call]);
      const { id } = (await approver.approvals()).at(-1);
      expect([saw, paused]).toEqual([expect.stringContaining(id), null]);
      await approver.approve(id);
      expect((await driver.send(gate, options, [call])).saw).not.toContain("Refused");
    }
    expect([made(`${name}-b`), (await gate.files.read({ path: "asked.txt" })).content.trim()]).toEqual([
      1,
      name,
    ]);
    await gate.run({ argv: ["rm", "asked.txt"] });
  });
});
