import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "sallyport/client";
import { expect, test } from "vitest";
import { processesWith, runCli, sleepersWith, uniqueMarker, waitFor } from "../support/index.js";
import { recordsOf, served } from "./support.js";

test("SIGTERM lets a command finish, takes no new one, and leaves a job running", async () => {
  const { where, url, agent, call, child, exited } = await served();
  await using gate = await connect({ url, token: agent });
  const job = await gate.run({ command: "echo begun; sleep 300", background: true });
  const following = gate.follow(job.id)[Symbol.asyncIterator]();
  await following.next();
  const handle = await gate.start({ argv: ["cat"], stdin: true });
  const done = { argv: ["true"], idempotencyKey: "done" };
  const { id } = await gate.run(done);
  child.kill("SIGTERM");
  await expect.poll(async () => (await call("", "/readyz")).body.cause).toBe("shutting-down");
  await expect(gate.run({ argv: ["true"] })).rejects.toMatchObject({ code: "unavailable" });
  expect(await gate.run(done)).toMatchObject({ id });
  handle.stdin.end("whole");
  expect(await handle.result).toMatchObject({ status: "exited", stdout: "whole" });
  await expect(following.next()).rejects.toMatchObject({ code: "unavailable" });
  expect(await exited).toEqual([0, null]);
  expect(JSON.parse((await runCli(where, ["jobs", "--json"])).stdout)).toMatchObject([{ status: "running" }]);
  await runCli(where, ["kill", job.id]);
});

test("a result that its client is slow to read gets the grace too", async () => {
  const { url, agent, child, exited } = await served();
  const body = JSON.stringify({ command: "yes | head -c 30000000", maxOutputBytes: 3e7 });
  const response = await fetch(`${url}/v1/run`, {
    method: "POST",
    headers: { authorization: `Bearer ${agent}` },
    body,
  });
  child.kill("SIGTERM");
  // Longer than the last answers get once the gate has closed.
  await sleep(2500);
  expect([(await response.json()).stdout.length, await exited]).toEqual([3e7, [0, null]]);
});

test("after the grace, commands are ended, recorded and answered, and a key keeps that answer", async () => {
  const { where, agent, call, stop, again } = await served({ args: ["--grace", "100ms"] });
  const marker = uniqueMarker();
  const send = (through) =>
    through(agent, "/v1/run", { argv: ["sleep", marker] }, { "idempotency-key": "k" });
  const answer = send(call);
  await waitFor(() => sleepersWith(marker).length > 0);
  expect([await stop("SIGTERM"), processesWith(marker)]).toEqual([0, []]);
  const { body } = await answer;
  expect(recordsOf(where).at(-1)).toMatchObject({ kind: "outcome", id: body.id, status: "killed" });
  expect((await send((await again()).call)).body).toEqual(body);
});

test("a client whose service dies is told that the outcome is unknown", async () => {
  const { url, agent, stop } = await served();
  await using gate = await connect({ url, token: agent });
  const marker = uniqueMarker();
  const running = gate.run({ argv: ["sleep", marker] }).catch((error) => error);
  const handle = await gate.start({ argv: ["sleep", marker] });
  await waitFor(() => sleepersWith(marker).length === 2);
  await stop();
  expect(await handle.result).toMatchObject({ id: handle.id, status: "uncertain", code: "connection-lost" });
  expect(await running).toMatchObject({
    code: "connection-lost",
    message: expect.stringContaining("may have taken effect"),
  });
  // An idle connection may not yet be known to have closed.
  await expect
    .poll(() => gate.jobs().catch((error) => error))
    .toMatchObject({
      code: "unreachable",
      message: expect.stringContaining("nothing was sent"),
    });
});
