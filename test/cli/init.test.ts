import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cliArgv, runProgram, scratch } from "../support/index.js";

test("where only Landlock works, init leaves the workspace usable, and names a way out that works", async () => {
  const where = scratch();
  const [empty, policy] = [join(where.outside, "bin"), join(where.outside, "sallyport.toml")];
  mkdirSync(empty);
  const cli = (subcommand, ...rest) =>
    runProgram(where, [
      "env",
      `PATH=${empty}`,
      ...cliArgv(where),
      subcommand,
      "--state",
      where.state,
      ...rest,
    ]);
  expect(await cli("init")).toMatchObject({
    exitCode: 125,
    stderr: expect.stringMatching(/Landlock.*sallyport init --policy/s),
  });
  expect((await cli("init", "--policy", "sallyport.toml")).exitCode).toBe(125);
  expect(existsSync(join(where.workspace, "sallyport.toml"))).toBe(false);
  expect(await cli("init", "--policy", policy)).toMatchObject({ exitCode: 0, stderr: "" });
  for (const options of [[], ["--policy", policy]]) {
    const { stdout } = await cli("run", "--json", ...options, "--", "/bin/true");
    expect(JSON.parse(stdout)).toMatchObject({ exitCode: 0, backend: "landlock" });
  }
});
