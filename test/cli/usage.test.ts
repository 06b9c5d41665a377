import { existsSync, readdirSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { cliArgv, runCli, runProgram, scratch } from "../support/index.js";

const subcommands = readdirSync("src/cli/commands").map((file) => file.replace(/\.ts$/, ""));

function bare(...args) {
  const where = scratch();
  return runProgram(where, [...cliArgv(where), ...args]);
}

describe("help", () => {
  it("lists every subcommand", async () => {
    const { exitCode, stdout } = await bare("--help");
    expect(exitCode).toBe(0);
    for (const name of subcommands) expect(stdout).toMatch(new RegExp(`^  ${name} `, "m"));
  });

  it.each(subcommands)("gives examples for %s", async (name) => {
    const { exitCode, stdout } = await bare(name, "--help");
    expect(exitCode).toBe(0);
    expect(stdout).toContain(`Examples:\n  sallyport ${name}`);
  });

  it("prints the package's version", async () => {
    const { version } = JSON.parse(readFileSync("package.json", "utf8"));
    expect(await bare("--version")).toMatchObject({ exitCode: 0, stdout: `${version}\n` });
  });
});

describe("bad usage", () => {
  it.each([
    [["run"], "Give one command"],
    [["check", "--"], "Give one command"],
    [["run", "-c", "true", "--", "true"], "Give one command"],
    [["run", "true"], "Put -- before the program"],
    [["run", "echo", "--", "hello"], "Put -- before the program"],
    [["run", "--timeout", "30", "--", "true"], "Expected a duration"],
    [["run", "--env", "NAME", "--", "true"], "expected NAME=VALUE"],
    [["run", "--policy", "", "--", "true"], "Expected a path"],
    [["run", "--policy", "a", "--policy", "b", "--", "true"], "only once"],
    [["run", "--ownr", "a", "--", "true"], "Did you mean --owner?"],
    [["owners", "extra"], "too many arguments"],
    [["docter"], "Did you mean doctor?"],
    [["constructor"], "unknown command"],
  ])("%j exits 125 and touches nothing", async (args, cause) => {
    const where = scratch();
    const [text, json] = await Promise.all([
      runCli(where, args),
      runCli(where, args.toSpliced(1, 0, "--json")),
    ]);
    expect(text).toMatchObject({ exitCode: 125, stdout: "", stderr: expect.stringContaining(cause) });
    expect(json).toMatchObject({ exitCode: 125, stderr: "" });
    expect(JSON.parse(json.stdout)).toEqual({
      error: { code: "invalid-options", message: expect.stringContaining(cause) },
    });
    expect(existsSync(where.state)).toBe(false);
  });

  it("shows the help when no subcommand is named", async () => {
    expect(await bare()).toMatchObject({ exitCode: 125, stderr: expect.stringContaining("Usage:") });
  });

  it("does not take the command's --json for its own", async () => {
    expect(await bare("run", "--nope", "--", "tool", "--json")).toMatchObject({ exitCode: 125, stdout: "" });
  });

  it("spells out terminal escapes", async () => {
    expect((await bare("run", "--\x1b[2J")).stderr).toContain("--\\u{1b}[2J");
  });
});
