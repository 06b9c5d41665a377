import assert from "node:assert/strict";
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { allow, isAlive, lingering, node, runNode, scratch, until, WAIVED } from "./support.js";

const spawning = (source) =>
  `child_process.spawn(process.execPath, ["-e", ${JSON.stringify(source)}], { detached: true, stdio: "ignore" }).unref();`;

test("streams, exit code, folder and environment arrive unchanged", async (t) => {
  const where = scratch(t);
  process.env.UNLISTED = "secret";
  const gate = await where.open({ ...WAIVED, sandbox: { env: ["Given"] } });
  const source = `process.stdin.pipe(process.stdout); console.error(JSON.stringify([process.cwd(), process.env.GIVEN, process.env.UNLISTED])); process.exitCode = 300`;
  const stdin = "é😀\r\n".repeat(50_000);
  const result = await gate.run(node(source, { stdin, env: { Given: "ü=😀\n" } }));
  assert.deepEqual(
    [result.status, result.exitCode, result.waived, result.notices],
    ["exited", 300, true, []],
  );
  assert.ok(result.stdout === stdin);
  assert.deepEqual(JSON.parse(result.stderr), [where.workspace, "ü=😀\n", null]);
});

test("a command's changes are listed and undone, a change of case too", async (t) => {
  const where = scratch(t);
  const gate = await where.open();
  await gate.run(
    node(`fs.mkdirSync("src"); fs.writeFileSync("src/é", "one"); fs.writeFileSync("name", "two")`),
  );
  const { id, changes } = await gate.run(
    node(`fs.rmSync("src", { recursive: true }); fs.renameSync("name", "t"); fs.renameSync("t", "NAME")`),
  );
  assert.deepEqual(changes, { added: ["NAME"], modified: [], deleted: ["name", "src/é"] });
  const undone = await gate.undo(id);
  assert.equal(undone.status, "done", undone.message);
  assert.deepEqual(undone.changes, { added: ["name", "src/é"], modified: [], deleted: ["NAME"] });
  assert.deepEqual([where.read("src/é"), where.read("name")], ["one", "two"]);
});

test("generated arguments round-trip", async (t) => {
  const gate = await scratch(t).open();
  const piece = fc.constantFrom(
    "\\",
    "\\",
    '"',
    " ",
    "\t",
    "\n",
    "a",
    "é",
    "😀",
    "%PATH%",
    "^",
    "&",
    "*",
    "'",
  );
  const words = fc.sample(
    fc.array(piece, { maxLength: 8 }).map((pieces) => pieces.join("")),
    { seed: 1, numRuns: 1000 },
  );
  const { stdout } = await gate.run({
    target: "host",
    argv: ["node", "-p", "JSON.stringify(process.argv.slice(1))", "--", ...words],
  });
  assert.deepEqual(JSON.parse(stdout), words);
});

test("a timeout, a kill and closing the gate each end a detached grandchild", async (t) => {
  const where = scratch(t);
  const gate = await where.open();
  const ways = { "timed-out": () => {}, killed: (handle) => handle.kill(), closed: () => gate.close() };
  for (const [name, end] of Object.entries(ways)) {
    const timeoutMs = name === "timed-out" ? 8000 : undefined;
    const handle = await gate.start(
      node(`${spawning(lingering(name))} setTimeout(() => {}, 60_000)`, { timeoutMs }),
    );
    await until(() => where.read(name));
    assert.ok(isAlive(where.read(name)));
    await end(handle);
    assert.equal((await handle.result).status, name === "closed" ? "killed" : name);
    await until(() => !isAlive(where.read(name)));
  }
});

test("a command that ended while its host was blocked has exited, even after a kill", async (t) => {
  const where = scratch(t);
  const handle = await (await where.open()).start(node('fs.writeFileSync("pid", String(process.pid))'));
  const giveUp = Date.now() + 60_000;
  while (Date.now() < giveUp && (!where.read("pid") || isAlive(where.read("pid"))))
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  handle.kill();
  const { status, exitCode } = await handle.result;
  assert.deepEqual([status, exitCode], ["exited", 0]);
});

test("what a command leaves behind is ended, and reported", async (t) => {
  const where = scratch(t);
  const result = await (await where.open()).run(
    node(`${spawning(lingering("pid"))} while (!fs.existsSync("pid") || !fs.statSync("pid").size);`),
  );
  assert.deepEqual([result.exitCode, result.notices[0]?.code], [0, "leftovers-ended"]);
  await until(() => !isAlive(where.read("pid")));
});

test("a foreground entry dies with its host, whose lease the next gate finds free", async (t) => {
  const where = scratch(t);
  const { state, workspace } = where;
  const host = runNode(
    [
      "--input-type=module",
      "-e",
      `
    import { writeFileSync } from "node:fs";
    import { openGate } from ${JSON.stringify(new URL("../../dist/index.js", import.meta.url))};
    writeFileSync("host", String(process.pid));
    const gate = await openGate(${JSON.stringify({ state, workspace, policy: WAIVED })});
    await gate.run(${JSON.stringify(node(lingering("pid")))});`,
    ],
    workspace,
  );
  await until(() => where.read("pid"));
  const gate = await where.open();
  const { openAudit } = await import("../../dist/audit/index.js");
  const outcomes = async () => {
    await gate.jobs();
    const audit = await openAudit({ state });
    const records = await Array.fromAsync(audit.log()).finally(() => audit.close());
    return records.filter(({ kind }) => kind === "outcome").map(({ status }) => status);
  };
  assert.deepEqual(await outcomes(), []);
  process.kill(Number(where.read("host")), "SIGKILL");
  await host;
  await until(() => !isAlive(where.read("pid")));
  await until(async () => (await outcomes()).join() === "uncertain");
});

test("names match rules whatever their case or extension, and the workspace lends no program", async (t) => {
  const where = scratch(t);
  const gate = await where.open({
    ...WAIVED,
    rule: [allow("Node.exe"), { decision: "deny", command: ["NODE", "publish"] }],
  });
  const decide = async (...argv) => (await gate.check({ target: "host", argv })).code;
  for (const name of ["node", "NODE", "nOdE.EXE", process.execPath, process.execPath.toUpperCase()]) {
    assert.deepEqual(
      [await decide(name, "-v"), await decide(name, "publish")],
      [null, "policy-denied"],
      name,
    );
  }
  where.write("node.cmd", "@echo planted");
  assert.equal(await decide(".\\node", "-v"), "host-native-unqualified");
  assert.equal((await gate.run({ target: "host", argv: ["node", "-p", "1"] })).stdout, "1\n");
});

test("text for cmd is not judged as bash, and bash text is refused", async (t) => {
  const where = scratch(t);
  const open = await where.open({ ...WAIVED, rule: [allow("cmd"), allow("echo")] });
  assert.equal((await open.run({ target: "host", argv: ["cmd", "/c", "echo", "hi"] })).stdout.trim(), "hi");
  assert.equal((await open.run({ target: "host", command: "echo hi" })).code, "host-native-unqualified");
  const strict = await where.open({
    ...WAIVED,
    rule: [allow("cmd"), { decision: "deny", command: ["del"] }],
  });
  assert.equal((await strict.check({ target: "host", argv: ["CMD.EXE", "/c", "d^el x"] })).decision, "ask");
});

test("a batch file gets cmd's operators as text, and is refused what cannot be quoted", async (t) => {
  const where = scratch(t);
  const script = join(where.tools, "show.cmd");
  writeFileSync(script, `@node -p "JSON.stringify(process.argv.slice(1))" -- %*\r\n`);
  const gate = await where.open({ ...WAIVED, rule: [allow(script)] });
  const words = ["plain", "a b", "& echo x > made", "a|b", "(x)", "", "end\\", "a,b;c=d"];
  const result = await gate.run({ target: "host", argv: [script, ...words] });
  assert.deepEqual([JSON.parse(result.stdout), where.read("made")], [words, null]);
  for (const word of ['" & echo x > made & "', "%PATH%", "!PATH!", "a\nb"]) {
    assert.equal((await gate.run({ target: "host", argv: [script, word] })).status, "refused");
  }
});

test("a launch that fails names its cause, and not its arguments", async (t) => {
  const where = scratch(t);
  const broken = join(where.tools, "broken.exe");
  copyFileSync(new URL(import.meta.url), broken);
  const gate = await where.open({ ...WAIVED, rule: [allow(broken), allow("node")] });
  for (const argv of [
    [broken, "hunter2"],
    ["node", "hunter2".repeat(5000)],
  ]) {
    const { code, message } = await gate.run({ target: "host", argv });
    assert.equal(code, "launch-failed");
    assert.match(message, /CreateProcessW failed with error [1-9]|Windows takes 32766/);
    assert.doesNotMatch(message, /hunter2/);
  }
});

test("a request's Path stands over ours, and a wrapper lends no program from the workspace", async (t) => {
  const where = scratch(t);
  const rule = [allow("node"), allow("./tool")];
  const gate = await where.open({ ...WAIVED, rule, sandbox: { env: ["Path"] } });
  const { stdout } = await gate.run(node("console.log(process.env.PATH)", { env: { Path: "C:\\given" } }));
  assert.equal(stdout, "C:\\given\n");

  writeFileSync(join(where.tools, "env.exe"), "");
  where.write("tool.exe", "");
  const path = process.env.PATH;
  process.env.PATH = `${where.tools};${path}`;
  const wrapping = await where.open({ ...WAIVED, rule }).finally(() => (process.env.PATH = path));
  const decide = async (program) =>
    (await wrapping.check({ target: "host", argv: ["ENV.EXE", program] })).code;
  assert.deepEqual([await decide("node"), await decide("./tool")], [null, "host-native-unqualified"]);
});
