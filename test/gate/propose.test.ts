import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cliArgv, runProgram } from "../support/index.js";
import { open } from "./open.js";

const POLICY = {
  default: "ask",
  rule: [
    { id: "echo", decision: "allow", command: ["echo"] },
    { id: "rm", decision: "deny", command: ["rm"] },
  ],
};
const REQUEST = { owner: "agent", command: "uname" };

test("stores one question for a reference and command, and none where the rules decide", async () => {
  const { gate, records } = await open(POLICY);
  for (const command of ["echo hi", "rm x"])
    expect(await gate.propose({ ...REQUEST, command }, "a")).toBeNull();
  expect(records().filter(({ kind }) => kind === "decision")).toEqual([]);
  const asked = await gate.propose(REQUEST, "a");
  expect(await gate.propose(REQUEST, "a")).toEqual(asked);
  const other = await gate.propose({ ...REQUEST, command: "uname -a" }, "a");
  expect([other.command, await gate.approvals()]).toEqual(["uname -a", [asked, other]]);
});

test("uses up neither a grant nor a denial", async () => {
  const { gate } = await open(POLICY);
  await gate.deny((await gate.propose(REQUEST, "a")).id);
  expect(await gate.propose(REQUEST, "a")).toBeNull();
  expect((await gate.run(REQUEST)).code).toBe("approval-denied");
  await gate.approve((await gate.propose(REQUEST, "a")).id);
  expect(await gate.propose(REQUEST, "a")).toBeNull();
  expect((await gate.run(REQUEST)).status).toBe("exited");
});

test("uses up a denial that it names", async () => {
  const { gate, records } = await open(POLICY);
  const { id } = await gate.propose(REQUEST, "a");
  await gate.deny(id);
  expect(await gate.propose(REQUEST, id)).toBeNull();
  expect(records().at(-1).conclusion.code).toBe("approval-denied");
  expect((await gate.run(REQUEST)).code).toBe("approval-required");
});

test("replaces, moves and declines questions, in a journal that still verifies and replays", async () => {
  const { gate, workspace, where } = await open(POLICY);
  mkdirSync(join(workspace, "sub"));
  await gate.run(REQUEST);
  await gate.propose(REQUEST, "a");
  expect(await gate.approvals()).toMatchObject([{ reference: "a" }]);
  const moved = await gate.propose({ ...REQUEST, cwd: "sub" }, "a");
  expect(await gate.approvals()).toMatchObject([{ id: moved.id, cwd: join(workspace, "sub") }]);
  await gate.decline(moved.id);
  expect((await gate.run({ ...REQUEST, cwd: "sub" })).code).toBe("approval-required");
  const cli = (action) => runProgram(where, [...cliArgv(where), "audit", action, "--state", where.state]);
  for (const action of ["verify", "replay"]) expect((await cli(action)).exitCode).toBe(0);
});
