import { mkdirSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { withoutCwdReport } from "../../src/runtime/carried-cwd.js";
import { CWD_MARK } from "../../src/spawn/program-arguments.js";
import { open } from "./open.js";

async function filtered(...chunks) {
  const folders = [];
  return [await text(withoutCwdReport(Readable.from(chunks), (cwd) => folders.push(cwd))), folders];
}

test("takes the report out of stderr wherever the chunks divide", async () => {
  const whole = Buffer.from(`a\0b${CWD_MARK}/é\0c\0`);
  for (let at = 0; at <= whole.length; at++)
    expect(await filtered(whole.subarray(0, at), whole.subarray(at))).toEqual(["a\0bc\0", ["/é"]]);
});

test.each([`${CWD_MARK}/unfinished`, `${CWD_MARK}${"x".repeat(5000)}\0`])(
  "passes on what is no report (%#)",
  async (given) => {
    expect(await filtered(Buffer.from(given))).toEqual([given, []]);
  },
);

test("carries one owner's folder, and falls back when it has gone", async () => {
  const { gate, workspace } = await open();
  const run = (command, more) => gate.run({ owner: "a", command, carryCwd: true, ...more });
  const sub = join(workspace, "a b");
  expect(await run("mkdir 'a b'; cd 'a b'; echo said >&2; exec 2>&-; exit 3")).toMatchObject({
    cwd: sub,
    exitCode: 3,
    stderr: "said\n",
  });
  expect((await run("pwd")).stdout).toBe(`${sub}\n`);
  for (const more of [{ owner: "b" }, { carryCwd: false }])
    expect((await run("pwd", more)).stdout).toBe(`${workspace}\n`);
  rmdirSync(sub);
  expect((await run("pwd")).stdout).toBe(`${workspace}\n`);
});

test.each(["trap 'echo bye $?' EXIT; cd sub", "cd sub; exec sh -c 'exit 4'"])(
  "%j runs as it is written, and leaves the folder where it was",
  async (command) => {
    const { gate, workspace } = await open();
    mkdirSync(join(workspace, "sub"));
    const { exitCode, stdout, stderr } = await gate.run({ command });
    const carried = await gate.run({ owner: "a", command, carryCwd: true });
    expect(carried).toMatchObject({ exitCode, stdout, stderr });
    expect(carried.cwd).toBeUndefined();
    expect((await gate.run({ owner: "a", command: "pwd", carryCwd: true })).stdout).toBe(`${workspace}\n`);
  },
);

test("writes no report into a file that the script opened", async () => {
  const { gate } = await open();
  await gate.run({ owner: "a", command: "exec 10>log; echo mine >&10", carryCwd: true });
  expect((await gate.run({ command: "cat log" })).stdout).toBe("mine\n");
});
