import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { openGate } from "../../src/index.js";
import { open } from "./open.js";

const argv = ["touch", "m"];

test("a malformed request names its fault and starts nothing", async () => {
  const { gate, workspace, records } = await open();
  const cases = [
    [undefined, "request: expected an object"],
    [{}, "got neither"],
    [{ argv, command: "true" }, "got both"],
    [{ argv: [] }, "got an empty array"],
    [{ argv: "touch m" }, "argv: expected an array"],
    [{ argv: [""] }, "argv[0]"],
    [{ argv: ["touch", 1] }, "argv[1]: expected a string, got 1"],
    [{ argv: ["touch", "a\0b"] }, "argv[1]: holds a NUL"],
    [{ argv: ["touch", "\ud800"] }, "surrogate"],
    [{ argv: ["touch", "x".repeat(1 << 17)] }, "too large"],
    [{ argv: Array(20).fill("x".repeat(1e5)) }, "argv: too large"],
    [{ argv: Array(5000).fill("x") }, "1 to 4096"],
    [{ command: " " }, "empty"],
    [{ command: "a\0" }, "NUL"],
    [{ command: "x".repeat(5 << 20) }, "too large"],
    [{ argv, mode: "host-native" }, 'unknown field "mode"'],
    [{ argv, timeout: 5 }, 'unknown field "timeout"'],
    [{ argv, timeoutMs: 0 }, "timeoutMs"],
    [{ argv, timeoutMs: 2 ** 31 }, "timeoutMs"],
    [{ argv, target: "Host" }, "target"],
    [{ argv, owner: "" }, "owner"],
    [{ argv, owner: "a\x1b[2J" }, "owner"],
    [{ argv, cwd: "a\0" }, "cwd"],
    [{ argv, env: { "A=B": "c" } }, "env"],
    [{ argv, env: { A: "\0" } }, "env.A"],
    [{ argv, env: new Map() }, "env"],
    [{ argv, stdin: 5 }, "stdin"],
    [{ argv, stdin: true }, "needs start()"],
    [{ argv, wait: "yes" }, "wait"],
  ];
  for (const [request, fault] of cases) {
    await expect(gate.run(request), fault).rejects.toMatchObject({
      code: "invalid-request",
      message: expect.stringContaining(fault),
    });
  }
  expect([readdirSync(workspace), records()]).toEqual([[], []]);
});

test("a missing program or an unusable cwd is a recorded result", async () => {
  const { gate, outside, records } = await open();
  expect(await gate.run({ argv: ["no-such-program"] })).toMatchObject({
    status: "failed",
    code: "program-not-found",
  });
  for (const cwd of ["missing", outside]) {
    expect(await gate.run({ argv, cwd })).toMatchObject({ status: "refused", code: "cwd-unusable" });
  }
  expect(records().map(({ conclusion }) => conclusion.state)).toEqual(["unstartable", "refused", "refused"]);
});

test("changing a request after the call changes nothing", async () => {
  const { gate } = await open();
  const request = { argv: ["echo", "judged"] };
  const result = gate.run(request);
  request.argv[1] = "swapped";
  expect((await result).stdout).toBe("judged\n");
});

test("bad options name their fault", async () => {
  const { state, workspace } = await open();
  await expect(openGate({ state, workspace: `${workspace}/none` })).rejects.toThrow("does not exist");
  await expect(openGate({ state, polcy: {} })).rejects.toThrow('unknown field "polcy"');
  await expect(openGate({ state: "", workspace })).rejects.toThrow("state: expected");
});
