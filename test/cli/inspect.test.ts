import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { runCli, runProgram, scratch, waitFor } from "../support/index.js";

const RULES = `default = "ask"
[[rule]]
id = "may-touch"
decision = "allow"
command = ["touch"]
[[rule]]
id = "no-removal"
decision = "deny"
command = ["rm"]
reason = "files stay"
`;

describe("check", () => {
  it.each([
    ["touch", 0, /^allow \(fresh-instance\).*\n +allow +touch made\n.*\nrule may-touch \(line 2\): allow\n$/],
    [
      "rm",
      126,
      /^deny \(fresh-instance, policy-denied\).*\n +deny +rm made\n.*\nrule no-removal \(line 6\): deny, files stay\nremedy: /,
    ],
    ["mkdir", 126, /^ask \(fresh-instance, approval-required\)/],
  ])("of %s exits %i and starts nothing", async (program, exitCode, output) => {
    const where = scratch();
    const policy = where.write("rules.toml", RULES);
    const finished = await runCli(where, ["check", "--policy", policy, "--", program, "made"]);
    expect(finished).toMatchObject({ exitCode, stdout: expect.stringMatching(output) });
    expect(existsSync(join(where.workspace, "made"))).toBe(false);
  });
});

describe("owners", () => {
  it("follows an owner as requests run, queue and are cancelled", async () => {
    const where = scratch();
    const policy = where.write("../policy.toml", 'default = "allow"');
    const run = (...args) =>
      runCli(where, ["run", "--policy", policy, "--owner", "one", ...args], { stdin: null });
    const owners = async () => JSON.parse((await runCli(where, ["owners", "--json"])).stdout);
    expect(await owners()).toEqual([]);

    const occupant = run("-c", "echo ready; cat");
    await waitFor(occupant.stdoutSoFar);
    expect((await run("--", "true")).stderr).toContain("occupied-unqualified");
    const [patient, cancelled] = [
      run("--wait", "--", "echo", "my turn"),
      run("--wait", "--", "echo", "never"),
    ];
    await waitFor(async () => (await owners())[0].queued === 2);
    cancelled.child.kill("SIGINT");
    expect(await cancelled).toMatchObject({ exitCode: 130, stdout: "" });
    expect((await runCli(where, ["owners"])).stdout).toMatch(/^one +ordinary +occupied +1 +1 +0 +1$/m);

    occupant.child.stdin.end();
    expect(await patient).toMatchObject({ exitCode: 0, stdout: "my turn\n" });
    expect(await owners()).toMatchObject([{ owner: "one", occupied: false, generation: 2, queued: 0 }]);
  });
});

describe("doctor", () => {
  it("exits 0 where commands can run", async () => {
    const finished = await runCli(scratch(), ["doctor"]);
    expect(finished).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/^ok .*bubblewrap/m) });
  });

  it("exits 1 with a remedy where none can", async () => {
    const where = scratch();
    where.write("sallyport.toml", 'default = "allow"');
    const { exitCode, stdout } = await runCli(where, ["doctor", "--json"]);
    expect(exitCode).toBe(1);
    expect(JSON.parse(stdout)).toContainEqual(
      expect.objectContaining({ status: "problem", remedy: expect.stringContaining("sallyport trust") }),
    );
  });
});

describe("the demo", () => {
  it("shows that all eight of its claims hold", async () => {
    const { exitCode, stdout } = await runProgram(scratch(), [
      process.execPath,
      join(process.cwd(), "examples/demo.js"),
    ]);
    expect([exitCode, stdout.match(/^ok: /gm)?.length]).toEqual([0, 8]);
    expect(stdout).toContain("deleted: project/app.js, project/ideas.txt, and");
  });
});
