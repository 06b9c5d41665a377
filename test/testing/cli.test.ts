import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { assertPolicy, testPolicy, toJunit } from "../../src/testing/index.js";
import { scratch } from "../support/index.js";
import { cliArgv, runCli, runProgram } from "../support/run.js";

const EXAMPLES = resolve("examples/policy-tests");
const example = (name) => readFileSync(join(EXAMPLES, name), "utf8");

/** A project that depends on this package. */
function project() {
  const where = scratch();
  cpSync(EXAMPLES, where.workspace, { recursive: true });
  where.write("package.json", '{ "type": "module" }');
  mkdirSync(join(where.workspace, "node_modules/.bin"), { recursive: true });
  const links = {
    sallyport: ".",
    vitest: "node_modules/vitest",
    ".bin/sallyport": "dist/bundle/cli/main.js",
  };
  for (const [name, target] of Object.entries(links))
    symlinkSync(resolve(target), join(where.workspace, "node_modules", name));
  return where;
}

test("the planted hole is found, shrunk and repeated by its seed, and the mended policy passes", async () => {
  const where = project();
  const found = await runCli(where, ["test", "--policy", "holed.toml", "--junit", "report.xml"]);
  expect(found).toMatchObject({ exitCode: 1, stderr: "" });
  expect(found.stdout).toMatch(
    /^FAIL {2}no forced push .*\n +command: {2}git push (x|\.|'a b') (--force|-f)\n/,
  );
  expect(found.stdout).toContain("rule:     git (holed.toml:3)");
  expect(readFileSync(join(where.workspace, "report.xml"), "utf8")).toContain('tests="3" failures="1"');

  const seed = /Seed (\d+)/.exec(found.stdout)[1];
  expect(await runCli(where, ["test", "--policy", "holed.toml", "--seed", seed])).toEqual(found);
  const mended = await runCli(where, ["test", "--policy", "mended.toml", "--json", "--runs", "300"]);
  expect([mended.exitCode, JSON.parse(mended.stdout).ok]).toEqual([0, true]);
  expect(existsSync(where.state)).toBe(false);
});

test("the vitest example passes, and fails on the hole", { timeout: 240_000 }, async () => {
  const where = project();
  const vitest = () =>
    runProgram(where, ["node", "node_modules/vitest/vitest.mjs", "run"], { env: { NO_COLOR: "1" } });
  expect(await vitest()).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("2 passed") });
  where.write("mended.toml", example("holed.toml"));
  expect(await vitest()).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("FAIL  no forced push"),
  });
});

test("the workflow's own commands fail a change that opens a door", { timeout: 240_000 }, async () => {
  const where = project();
  const lines = example("github-actions.yml").match(/(npx --no|git show|echo) .*/g);
  const env = { RUNNER_TEMP: where.outside, npm_config_offline: "true", npm_config_update_notifier: "false" };
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=a", "-c", "user.email=a@example.org", ...args], {
      cwd: where.workspace,
    });
  const propose = (policy) => {
    where.write("sallyport.toml", policy);
    git("add", "sallyport.toml");
    git("commit", "-qm", "change");
  };
  const workflow = () => runProgram(where, ["bash", "-ec", lines.join("\n")], { env });
  git("init", "-q");
  propose(example("holed.toml"));
  propose(example("mended.toml"));
  expect(await workflow()).toMatchObject({ exitCode: 0 });
  propose(example("mended.toml").replace('"commit"', '"commit", "reset"'));
  expect(await workflow()).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining("command:  git reset\n"),
  });
});

test("progress shows at a terminal", async () => {
  const where = project();
  const command = [...cliArgv(where), "test --policy mended.toml --runs 300"].join(" ");
  const { stdout } = await runProgram(where, ["script", "-qec", command, "/dev/null"], { stdin: null });
  expect(stdout).toContain("Claim 3 of 3: 250 cases");
});

test.each([
  ['[[claim]]\nnever_allow = ["a"]', /:2: claim\[0\]\.never_allow: unknown key.*did you mean "never_allows"/],
  ['[[claim]]\n\nnever_allows = ["git push"]', /:3: claim\[0\]\.never_allows\[0\]: expected one program/],
  ['[[claim]]\nnever_allows = ["a"]\nnever_enters = "host"', /:3: .*already has never_allows/],
  ['[[claim]]\nnever_enters = "host"\nargs = ["a"]', /:3: .*goes only with/],
  ['[[claim]]\nnever_allows = ["a"]\nwith_flags = ["-rf"]\nwithout_flags = ["-f"]', /:4: .*excludes a flag/],
  ['[[claim]]\nnever_allows = ["git", "push*"]', /:2: .*a word without "\*"/],
  ['[[claim]]\nname = "a"', /:1: claim\[0\]: expected one of never_allows/],
  ['[[claim]]\nno_looser_than = "gone.toml"', /workspace\/gone\.toml: .*no such file/],
  ['{\n"claim": [] }', /:2: claim: expected at least one entry/],
  ["", /:1: claim: expected a list of claims/],
  ["[[claim]", /:1: not valid TOML/],
])("bad claims are named with their line: %j", async (text, message) => {
  const claims = scratch().write("claims.toml", text);
  await expect(testPolicy({ policy: {}, claims })).rejects.toThrow(message);
});

test("nothing passes for want of something to test", async () => {
  const where = scratch();
  const failure = (text) => ({ exitCode: 125, stdout: "", stderr: expect.stringContaining(text) });
  expect(await runCli(where, ["test"])).toMatchObject(failure("sallyport.toml: cannot read the policy"));
  const policy = where.write("sallyport.toml", "");
  expect(await runCli(where, ["test"])).toMatchObject(failure("nothing to test"));
  await expect(testPolicy({ policy, runs: 0 })).rejects.toThrow("runs: expected");
  symlinkSync("gone", join(where.workspace, "sallyport.test.toml"));
  await expect(assertPolicy({ policy })).rejects.toThrow("cannot read the claims: there is no such file");
});

test("markup and escapes stay text, in XML and in messages", async () => {
  const options = {
    policy: { default: "allow" },
    claims: [{ never_allows: ["a", '</failure>&"\u001b[2J'] }],
  };
  const xml = toJunit(await testPolicy(options));
  expect(xml).toContain("&#60;/failure&#62;&#38;&#34;\\u{1b}[2J");
  expect(xml.match(/<\/failure>/g)).toHaveLength(1);
  await expect(assertPolicy(options)).rejects.toThrow("\\u{1b}[2J");
});
