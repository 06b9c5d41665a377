import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { POLICY_TEMPLATE } from "../../src/policy/template.js";
import { cliArgv, identities, runCli, runProgram, scratch, waitFor } from "../support/index.js";

const ALLOW = 'default = "allow"\n';

async function refusalCode(where) {
  return JSON.parse((await runCli(where, ["check", "--json", "--", "true"])).stdout).code;
}

/** Starts `trust` on a terminal of its own, and waits for its question. */
async function askedToTrust(where) {
  const words = [...cliArgv(where), "trust", "--state", where.state];
  const line = words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
  const running = runProgram(where, ["script", "-qec", line, "/dev/null"], { stdin: null });
  await waitFor(() => running.stdoutSoFar().includes("[y/N]"));
  return (answer) => {
    running.child.stdin.write(answer);
    return running;
  };
}

describe.each(identities)("init and trust, as $name", (identity) => {
  it("put the template in force, and an edit only once it is trusted", async () => {
    const where = scratch(identity);
    const path = join(where.workspace, "sallyport.toml");
    const { stdout } = await runCli(where, ["init", "--json"]);
    expect(JSON.parse(stdout)).toEqual({ path, digest: expect.any(String) });
    expect(readFileSync(path, "utf8")).toBe(POLICY_TEMPLATE);
    expect(await refusalCode(where)).toBe(null);
    where.write(path, 'default = "deny"');
    expect(await refusalCode(where)).toBe("policy-changed");
    expect((await runCli(where, ["trust", "--yes"])).exitCode).toBe(0);
    expect(await refusalCode(where)).toBe("policy-denied");
  });
});

describe("init", () => {
  it("neither overwrites nor trusts a file that is there", async () => {
    const where = scratch();
    const path = where.write("sallyport.toml", ALLOW);
    expect(await runCli(where, ["init"])).toMatchObject({
      exitCode: 125,
      stderr: expect.stringContaining("already exists"),
    });
    expect(readFileSync(path, "utf8")).toBe(ALLOW);
    expect(await refusalCode(where)).toBe("policy-untrusted");
  });

  it("does not write through a dangling link", async () => {
    const where = scratch();
    symlinkSync(join(where.outside, "target"), join(where.workspace, "sallyport.toml"));
    expect((await runCli(where, ["init"])).exitCode).toBe(125);
    expect(existsSync(join(where.outside, "target"))).toBe(false);
  });
});

it("check names each sub-command's rule and its line, also after the rule has moved", async () => {
  const where = scratch();
  for (const line of [1, 4]) {
    const rule = '[[rule]]\nid = "list"\ndecision = "allow"\ncommand = ["ls"]\n';
    where.write("sallyport.toml", "\n".repeat(line - 1) + rule);
    await runCli(where, ["trust", "--yes"]);
    const { parts } = JSON.parse((await runCli(where, ["check", "--json", "-c", "ls -l | wc"])).stdout);
    expect(parts).toMatchObject([
      { text: "ls -l", decision: "allow", rule: "list", line },
      { text: "wc", decision: "ask", rule: null },
    ]);
  }
  expect((await runCli(where, ["check", "-c", "ls -l | wc"])).stdout).toMatch(
    /allow +ls -l\n +rule list \(line 4\)\n +ask +wc\n/,
  );
});

describe("trust", () => {
  it("shows the difference from the pinned revision before it asks", async () => {
    const where = scratch();
    where.write("sallyport.toml", 'default = "deny"\n');
    await runCli(where, ["trust", "--yes"]);
    where.write("sallyport.toml", `${ALLOW}# \u202e\n`);
    const { stdout } = await (await askedToTrust(where))("y\n");
    expect(stdout).toContain('-default = "deny"\r\n+default = "allow"\r\n+# \\u{202e}\r\nTrust ');
    expect(await refusalCode(where)).toBe(null);
  });

  it.each([
    [["trust", "--yes"], "there is no such file"],
    [["trust", "--yes", "--workspace", "missing"], 'workspace: cannot use "missing": it does not exist'],
    [["init", "--policy", "policy.json"], "init writes TOML"],
  ])("%j names its cause", async (args, cause) => {
    expect(await runCli(scratch(), args)).toMatchObject({
      exitCode: 125,
      stderr: expect.stringContaining(cause),
    });
  });

  it("takes no answer from a pipe", async () => {
    const where = scratch();
    where.write("sallyport.toml", ALLOW);
    const { exitCode, stderr } = await runCli(where, ["trust"], { stdin: "y\n" });
    expect([exitCode, stderr]).toEqual([125, expect.stringContaining("--yes")]);
    expect(await refusalCode(where)).toBe("policy-untrusted");
  });

  it.each([
    ["y\n", 0, null],
    ["\n", 125, "policy-untrusted"],
    ["\x04", 125, "policy-untrusted"],
  ])("shows the policy at a terminal, and heeds the answer %j", async (typed, exitCode, code) => {
    const where = scratch();
    where.write("sallyport.toml", `${ALLOW}# \u202e\n`);
    const finished = await (await askedToTrust(where))(typed);
    expect(finished.stdout).toContain('| default = "allow"\r\n| # \\u{202e}');
    expect([finished.exitCode, await refusalCode(where)]).toEqual([exitCode, code]);
  });

  it("does not pin a file that changed while the operator read it", async () => {
    const where = scratch();
    where.write("sallyport.toml", 'default = "deny"\n');
    const answer = await askedToTrust(where);
    where.write("sallyport.toml", ALLOW);
    const { exitCode, stdout } = await answer("y\n");
    expect([exitCode, stdout]).toEqual([125, expect.stringContaining("changed during the review")]);
    expect(await refusalCode(where)).toBe("policy-untrusted");
  });
});
