import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { openAudit } from "../../dist/audit/index.js";
import { isAlive, lingering, node, runNode, scratch, until, WAIVED } from "./support.js";

const JOB = `fs.appendFileSync("effect", "x"); fs.writeFileSync("pid", String(process.pid)); console.log("out");
  setInterval(() => fs.existsSync("release") && process.exit(7), 50); setTimeout(() => process.exit(1), 600_000)`;

/** `jobs` says of each job object around the caller, the outermost first, whether it permits breakaway. */
async function startedWithin(t, jobs) {
  const where = scratch(t);
  const { state, workspace } = where;
  const order = {
    jobs,
    options: { state, workspace, policy: WAIVED },
    request: node(JOB, { background: true }),
  };
  const { stderr } = await runNode(
    [fileURLToPath(new URL("caller.js", import.meta.url)), JSON.stringify(order)],
    workspace,
  );
  assert.ok(where.read("report"), stderr);
  await until(() => !isAlive(where.read("control")));
  const audit = await openAudit({ state });
  const records = await Array.fromAsync(audit.log()).finally(() => audit.close());
  const recorded = records.filter(({ kind }) => kind === "detachment").map(({ detachment }) => detachment);
  return { where, gate: await where.open(), recorded, ...JSON.parse(where.read("report")) };
}

test("in a job that permits breakaway, a background job survives the close that kills a control child", async (t) => {
  const { where, gate, result, attempts, recorded, wasInJob } = await startedWithin(t, [true]);
  assert.deepEqual([recorded, attempts], [[result.detachment], [[true, "made"]]]);
  if (wasInJob) t.diagnostic(`The tests run in a job object, and the keeper was ${result.detachment}.`);
  else assert.equal(result.detachment, "detached");
  assert.ok(isAlive(where.read("pid")));
  where.write("release", "");
  const ended = await gate.wait(result.id);
  assert.deepEqual([ended.exitCode, ended.stdout, (await gate.logs(result.id)).text], [7, "out\n", "out\n"]);
});

test("in a job that forbids it, the launch is tried once more, and the command runs once", async (t) => {
  const { where, gate, result, attempts, recorded } = await startedWithin(t, [false]);
  assert.deepEqual(attempts, [
    [true, 5],
    [false, "made"],
  ]);
  assert.deepEqual([result.detachment, recorded], ["retained", ["retained"]]);
  assert.equal((await gate.wait(result.id)).status, "uncertain");
  assert.equal(where.read("effect"), "x");
});

test("an outer job that keeps the keeper in silence is reported", async (t) => {
  const { where, result, attempts, recorded } = await startedWithin(t, [false, true]);
  assert.deepEqual([result.detachment, recorded, attempts], ["retained", ["retained"], [[true, "made"]]]);
  await until(() => !isAlive(where.read("pid")));
});

test("a job takes input, and is ended by kill", async (t) => {
  const where = scratch(t);
  const gate = await where.open();
  const { id } = await gate.run(
    node(`process.stdin.pipe(process.stdout); ${lingering("pid")}`, { background: true, stdin: true }),
  );
  await gate.send(id, "typed\n");
  await until(async () => (await gate.logs(id)).text === "typed\n");
  assert.equal((await gate.kill(id)).status, "killed");
  await until(() => !isAlive(where.read("pid")));
});
