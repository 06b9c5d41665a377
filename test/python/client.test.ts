import { execFile } from "node:child_process";
import { cpSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { cliArgv, runProgram, scratch } from "../support/index.js";

const root = fileURLToPath(new URL("../..", import.meta.url));

beforeAll(async () => {
  await promisify(execFile)("bash", [join(root, "scripts/python-tools.sh")]);
});

describe.each([
  { name: "the current httpx, and LangChain", python: join(root, "python/.tools/bin/python"), only: [] },
  {
    name: "the system's Python and httpx",
    python: "/usr/bin/python3",
    // What depends on how httpx connects, streams and cancels.
    only: ["-k", "test_connection or test_ending and not outlast or start or events or mistake"],
  },
])("with $name", ({ python, only }) => {
  test("the client installs from its folder, and that copy passes its tests", {
    timeout: 300_000,
  }, async () => {
    const where = scratch();
    // pip builds in the folder that it is given.
    const [folder, installed] = [join(where.outside, "python"), join(where.outside, "installed")];
    const isSource = (path: string) => !/^(\.tools|build|__pycache__|.*\.egg-info)$/.test(basename(path));
    cpSync(join(root, "python"), folder, { recursive: true, filter: isSource });
    const offline = ["--no-index", "--no-build-isolation", "--no-deps", "--disable-pip-version-check"];
    const pip = await runProgram(where, [
      python,
      "-m",
      "pip",
      "install",
      ...offline,
      "--target",
      installed,
      folder,
    ]);
    expect(pip.exitCode, pip.stdout + pip.stderr).toBe(0);

    const env = {
      PYTHONPATH: installed,
      PYTHONDONTWRITEBYTECODE: "1",
      PYTEST_DISABLE_PLUGIN_AUTOLOAD: "1",
      SALLYPORT_CLI: JSON.stringify(cliArgv(where)),
    };
    const options = ["-q", "-p", "no:cacheprovider", "--tb=short", `--basetemp=${join(where.root, "t")}`];
    const argv = [python, "-m", "pytest", ...options, ...only, join(root, "test/python")];
    const { exitCode, stdout, stderr } = await runProgram(where, argv, { env });
    expect(exitCode, stdout + stderr).toBe(0);
    expect(stdout).toMatch(/^\d+ passed(, \d+ deselected)? in /m);
  });
});
