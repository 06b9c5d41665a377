import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { runProgram, scratch } from "../support/index.js";

test.each(["ai-sdk", "openai-agents", "deepagents"])("examples/%s.js asks, then runs", async (name) => {
  const file = fileURLToPath(new URL(`../../examples/${name}.js`, import.meta.url));
  const { exitCode, stdout, stderr } = await runProgram(scratch(), [process.execPath, file]);
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: "" });
  expect(stdout).toMatch(/^Approving: .*echo \$\(\(6 \* 7\)\).*\nThe model saw: .*42/s);
});
