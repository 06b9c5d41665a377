import { chmodSync, existsSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { trustPolicy } from "../../src/operator/pin.js";
import { trustAtStart } from "../../src/operator/trust-at-start.js";
import { cliArgv, identities, runCli, runProgram, scratch, scriptValue } from "../support/index.js";

const rule = (id, decision, ...words) =>
  `[[rule]]\nid = "${id}"\ndecision = "${decision}"\ncommand = ${JSON.stringify(words)}\n`;
const BASELINE = `default = "allow"\n${rule("no-touch", "deny", "touch")}`;
const EXTENDS = 'extends = "org/baseline.toml"\n';

async function project(own, { baseline = BASELINE, identity } = {}) {
  const where = scratch(identity);
  const path = where.write("org/baseline.toml", baseline);
  where.write("sallyport.toml", EXTENDS + own);
  const cli = (...args) => runCli(where, args);
  const run = async (text) => JSON.parse((await cli("run", "--json", "-c", text)).stdout);
  const trusted = await cli("trust", "--yes");
  expect(trusted.exitCode, trusted.stderr).toBe(0);
  return { where, path, cli, run };
}

describe.each(identities)("as $name", (identity) => {
  test("both files bind real commands, which cannot change the baseline", async () => {
    const { where, path, run } = await project(rule("no-mkdir", "deny", "mkdir"), { identity });
    expect([(await run("touch a")).code, (await run("mkdir a")).code]).toEqual([
      "policy-denied",
      "policy-denied",
    ]);
    await run("echo > org/other; echo > org/baseline.toml; rm org/baseline.toml; mv org moved");
    expect(existsSync(join(where.workspace, "org/other"))).toBe(true);
    expect(readFileSync(path, "utf8")).toBe(BASELINE);
  });
});

test("a change to the baseline is shown, obeyed only once trusted, and replayed without its file", async () => {
  const { where, path, cli, run } = await project("");
  expect((await cli("check", "--", "touch", "a")).stdout).toContain(`rule no-touch (line 2 of ${path})`);
  expect((await cli("test", "--runs", "5")).stdout).toContain("ok    rule no-touch holds");
  expect((await run("touch a")).code).toBe("policy-denied");
  where.write(path, BASELINE.replace('touch"]', 'mkdir"]'));
  expect((await run("touch a")).code).toBe("policy-changed");
  const audit = (...args) =>
    runProgram(where, [...cliArgv(where), "audit", "replay", "--state", where.state, ...args]);
  expect((await audit("--against", "sallyport.toml")).stdout).toContain("was deny by no-touch");
  const { stderr } = await cli("trust", "--yes");
  expect(stderr).toContain(`Baseline ${path}:`);
  expect(stderr).toContain('-command = ["touch"]\n+command = ["mkdir"]');
  expect((await run("touch a")).exitCode).toBe(0);
  rmSync(path);
  expect((await run("true")).code).toBe("policy-changed");
  expect((await cli("trust", "--yes")).stderr).toContain(`sallyport.toml:1: extends: ${path}: cannot read`);
  expect((await audit()).exitCode).toBe(0);
});

test("no link leads a narrower path out of the baseline's folders", async () => {
  const { where, cli, run } = await project('sandbox.write = ["link"]');
  symlinkSync(where.outside, join(where.workspace, "link"));
  expect((await run("echo > link/a")).message).toContain(`write ${where.outside}, and its baseline does not`);
  where.write("sallyport.toml", `${EXTENDS}sandbox = { write = [], read = ["link"] }`);
  await cli("trust", "--yes");
  expect((await run("ls link")).message).toContain(`read ${where.outside}, and its baseline does not`);
});

test.each(["bubblewrap", "landlock"])("under %s, no narrower setting uncovers a secret", async (backend) => {
  const credential = '[[credential]]\nenv = "A_TOKEN"\nhosts = ["a.example"]\nfile = "token"';
  const { where, run } = await project('credential = []\nsandbox.read = [".env"]', {
    baseline: `default = "allow"\nsandbox.backend = "${backend}"\n${credential}`,
  });
  where.write(".env", "KEY=first-secret-value\n");
  where.write("token", "second-secret-value\n");
  expect((await run("cat .env token; echo B=1 >> .env")).stdout).toBe("KEY=sallyport-masked\n");
  expect(readFileSync(join(where.workspace, ".env"), "utf8")).toBe("KEY=first-secret-value\n");
});

test("a part of the baseline's writable folder keeps the protections of the whole", async () => {
  const own = 'sandbox = { write = ["../outside/.vscode", "../outside/cache"], read = ["../outside/app"] }';
  const { where, run } = await project(own, {
    baseline: 'default = "allow"\nsandbox.write = [".", "../outside"]',
  });
  where.write("../outside/app/.env", "KEY=first-secret-value\n");
  where.write("../outside/cache/old", "");
  const tasks = where.write("../outside/.vscode/tasks.json", "{}");
  const { stdout } = await run(
    `cd ${where.outside}; cat app/.env; echo > cache/new; echo > new; echo > ${tasks}`,
  );
  expect(stdout).toBe("KEY=sallyport-masked\n");
  expect(readFileSync(tasks, "utf8")).toBe("{}");
  expect(["cache/new", "new"].map((name) => existsSync(join(where.outside, name)))).toEqual([true, false]);
});

test("a writable folder can be left out, though the baseline hides files in it by a wildcard", async () => {
  const { where, run } = await project('sandbox.write = ["."]', {
    baseline: 'default = "allow"\nsandbox = { write = [".", "../outside"], hide = ["../outside/**/*.pem"] }',
  });
  where.write("../outside/app/.env", "KEY=first-secret-value\n");
  const key = where.write("../outside/app/a.pem", "second-secret-value\n");
  expect((await run(`cat ${key}; ls ${where.outside}; echo ran`)).stdout).toBe("ran\n");
});

test("the policy that init writes can extend a baseline that init wrote", async () => {
  const where = scratch();
  await runCli(where, ["init"]);
  const text = readFileSync(join(where.workspace, "sallyport.toml"), "utf8");
  where.write("org/baseline.toml", text);
  where.write("sallyport.toml", EXTENDS + text);
  const { exitCode, stderr } = await runCli(where, ["trust", "--yes"]);
  expect(exitCode, stderr).toBe(0);
});

test("an object extends an absolute path, and its gate notices a change", async () => {
  const where = scratch();
  const path = where.write("../outside/baseline.toml", BASELINE);
  const script = `
    import { writeFileSync } from "node:fs";
    const open = (path) => openGate({ workspace, state, policy: { extends: path } });
    const gate = await open(${JSON.stringify(path)});
    const code = async () => (await gate.check({ argv: ["touch", "a"] })).code;
    const first = await code();
    writeFileSync(${JSON.stringify(path)}, 'default = "allow"');
    print([first, await code(), await open("baseline.toml").catch(({ message }) => message)]);
    await gate.close();`;
  expect(await scriptValue(where, script)).toEqual([
    "policy-denied",
    "policy-changed",
    expect.stringContaining("absolute"),
  ]);
});

test("a baseline is not pinned if others could write it, or if it changed during the review", async () => {
  const where = scratch();
  const { workspace, state } = where;
  const policy = where.write("../outside/policy.toml", EXTENDS);
  const path = where.write("../outside/org/baseline.toml", BASELINE);
  const { digest } = await trustAtStart({ policy, workspace, state });
  where.write(path, 'default = "allow"');
  await expect(trustPolicy({ path: policy, state, digest })).rejects.toThrow("changed during the review");
  chmodSync(path, 0o666);
  await expect(trustPolicy({ path: policy, state })).rejects.toThrow(`${path} is writable by everyone`);
  where.write(policy, `extends = "${where.write("inside.toml", BASELINE)}"`);
  await expect(trustAtStart({ policy, workspace, state })).rejects.toThrow(
    /inside.toml: a command could have written/,
  );
});
