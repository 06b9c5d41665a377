import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";

test.each([
  { ci: "true", second: 'test("b", () => {})', status: 0 },
  { ci: "true", second: 'test("b", ({ skip }) => skip("no tool"))', status: 1 },
  { ci: "true", second: 'describe.skip("b", () => test("c", () => {}))', status: 1 },
  { ci: "", second: 'test.skip("b", () => {})', status: 0 },
])("with CI=$ci, a run holding $second exits $status", ({ ci, second, status }) => {
  const root = mkdtempSync(join(tmpdir(), "sallyport-skips-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  mkdirSync(join(root, "test"));
  writeFileSync(join(root, "test/a.test.ts"), `test("a", () => {}); ${second};`);
  const vitest = ["node_modules/vitest/vitest.mjs", "run", "--globals", "--root", root];
  const run = spawnSync(process.execPath, [...vitest, "--config", resolve("vitest.config.ts")], {
    env: { PATH: process.env.PATH, CI: ci },
    encoding: "utf8",
  });
  expect([run.status, run.stderr.includes("CI does not allow")]).toEqual([status, status === 1]);
});
