// No engine runs under Wine. These show how the client and the watchdog are started, and nothing about containers.
import assert from "node:assert/strict";
import { copyFileSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { call } from "../../dist/spawn/container/engine.js";
import { containerWatchdog } from "../../dist/spawn/container/watchdog.js";
import { runNode, scratch, until } from "./support.js";

const POLICY = { default: "allow", sandbox: { backend: "container" }, container: { image: "any" } };

function standInAt(folder) {
  const program = join(folder, "docker.exe");
  copyFileSync(process.execPath, program);
  for (const name of ["info", "image", "run", "ps", "rm", "fail", "flood"])
    copyFileSync(new URL("engine.cjs", import.meta.url), join(folder, `${name}.js`));
  return { name: "docker", program, variables: { SystemRoot: process.env.SystemRoot } };
}

/** Under the spelling that Windows itself uses. */
function setPath(t, value) {
  const before = process.env.PATH;
  t.after(() => Object.assign(process.env, { PATH: before }));
  delete process.env.PATH;
  process.env.Path = value;
}

test("a working engine is probed, and a sandbox request is refused for its paths", async (t) => {
  const where = scratch(t);
  standInAt(where.tools);
  setPath(t, where.tools);
  const gate = await where.open(POLICY);
  const backend = (await gate.doctor()).find(({ name }) => name === "backend");
  assert.match(backend.message, /docker 0-stand-in/);
  const { status, message, remedy } = await gate.run({ argv: ["docker"] });
  assert.equal(status, "refused");
  assert.match(message + remedy, /not mapped into a container/);
});

test("no client is taken from the workspace, however PATH spells it", async (t) => {
  const where = scratch(t);
  standInAt(where.workspace);
  setPath(t, `${where.workspace.toUpperCase()}\\`);
  assert.match((await (await where.open(POLICY)).run({ argv: ["true"] })).message, /No container engine/);
});

test("a client that fails, floods or is missing gives its cause", async (t) => {
  const engine = standInAt(scratch(t).tools);
  await assert.rejects(call(engine, ["fail"]), /no daemon/);
  await assert.rejects(call(engine, ["flood"]), /printed too much/);
  await assert.rejects(call({ ...engine, program: `${engine.program}.exe` }, ["info"]), /error 2/);
});

test("the watchdog removes containers when it is closed, and when its host's job is", async (t) => {
  const where = scratch(t);
  const engine = standInAt(where.tools);
  const listed = join(where.tools, "listed");
  const attemptsIn = async (permitsBreakaway) => {
    const caller = fileURLToPath(new URL("engine-caller.js", import.meta.url));
    const { stderr, exitCode } = await runNode(
      [caller, JSON.stringify({ engine, permitsBreakaway })],
      where.workspace,
    );
    assert.equal(exitCode, 0, stderr);
    return JSON.parse(where.read("report"));
  };
  // Had the client gone through child_process, libuv's job would hide this error.
  assert.deepEqual(await attemptsIn(false), [
    [true, 5],
    [false, "made"],
  ]);

  writeFileSync(listed, "label=sallyport.gate=ours");
  const watchdog = containerWatchdog(engine, "sallyport.gate=ours");
  const { exited } = await watchdog.running(null);
  assert.ok(existsSync(listed));
  await watchdog.close({ hasWork: true });
  assert.deepEqual(
    [existsSync(listed), (await Promise.race([exited, "running"])) === "running"],
    [false, false],
  );

  writeFileSync(listed, "label=sallyport.gate=ours");
  assert.deepEqual(await attemptsIn(true), [[true, "made"]]);
  await until(() => !existsSync(listed));
});
