// Whether shipping keeps up with 100 gates, and verifying a fleet grows in step with it, in flat memory.
// It starts a PostgreSQL of its own, which flushes every commit.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { cpSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { startShipping } from "../dist/audit/fleet/continuous.js";
import { openAudit, openFleet, setUpFleet, shipJournal } from "../dist/audit/index.js";
import { quantile, scratchFolders, target } from "./support/harness.js";

const GATES = 100;
/** Of each gate: a command every second, with its decision and its outcome. An agent is usually slower. */
const COMMANDS_PER_S = 1;
const LOAD_S = 30;
const SIZES = [20_000, 200_000];
const VERIFY_ROUNDS = 3;
const POLICY = { default: "deny", rule: [{ decision: "allow", command: [["echo", "head"]] }] };

if (process.argv.length > 2) await measureHere(...process.argv.slice(2));
else await main();

async function main() {
  const server = await (await postgres()).startPostgres({
    settings: { fsync: "on", max_wal_size: "1GB", max_connections: 120 },
  });
  try {
    const model = await realRecords();
    await keepUp(server, model);
    await grow(server, model);
  } finally {
    await server.remove();
  }
}

async function keepUp(server, model) {
  const { database, gates } = await fleetOf(server, model, "live");
  for (const gate of gates) await gate.ship();
  const shippers = [];
  for (const { state, name, to } of gates)
    shippers.push(await startShipping({ state, to, gate: name, log: console.log }));
  const statuses = () => shippers.map((shipper) => shipper.status());
  while (statuses().some(({ lastShippedAtMs }) => lastShippedAtMs === null)) await sleep(100);

  const [before, startMs] = [await usageOf(server, database), performance.now()];
  const until = (seconds) => sleep(Math.max(0, startMs + 1000 * seconds - performance.now()));
  await Promise.all(
    gates.map(async (gate, place) => {
      for (let at = 0; at < LOAD_S * COMMANDS_PER_S; at++) {
        await until((at + place / GATES) / COMMANDS_PER_S);
        await gate.append(1);
      }
    }),
  );
  const loadS = (performance.now() - startMs) / 1000;
  while (statuses().some(({ unshipped }) => unshipped > 0) && performance.now() - startMs < 2000 * LOAD_S)
    await sleep(100);
  const failures = statuses().reduce((sum, status) => sum + status.failures + status.unshipped, 0);
  await Promise.all(shippers.map((shipper) => shipper.close()));
  const after = await usageOf(server, database);
  const [records, rounds, cpuMs, sessionMs] = ["records", "rounds", "cpuMs", "sessionMs"].map(
    (key) => after[key] - before[key],
  );
  const lags = await database.sql(
    `SELECT extract(epoch FROM added_at)::float - (body::json ->> 'atMs')::float / 1000 AS lag
     FROM sallyport_records WHERE seq > $1`,
    [before.records / GATES],
  );
  const [median, p99] = [0.5, 0.99].map((share) =>
    quantile(
      lags.map(({ lag }) => lag),
      share,
    ),
  );
  await closeAll(gates);
  const fleet = await openFleet({ from: database.url("auditor") });
  const [verified, replayed] = [await fleet.verify(), await fleet.replay()];
  await fleet.close();
  if (failures > 0 || !verified.ok || !replayed.ok || records !== 2 * GATES * LOAD_S * COMMANDS_PER_S)
    throw new Error(JSON.stringify({ failures, records, faults: verified.faults, replayed }));

  console.log(
    `${GATES} gates wrote ${(records / loadS).toFixed(0)} records a second, shipped in ${rounds} rounds.`,
  );
  console.log(
    `From a record's writing to its insertion: median ${median.toFixed(1)} s, p99 ${p99.toFixed(1)} s.`,
  );
  console.log(
    `A round: ${(cpuMs / rounds).toFixed(1)} ms of the server's CPU, ${(sessionMs / rounds).toFixed(0)} ms connected.`,
  );
  target("planned time of the load / its real time", LOAD_S / loadS, { atLeast: 0.95 });
  // A gate pauses for up to 4 s. A backlog that grew would pass this.
  target("p99 of the delay, s", p99, { atMost: 6 });
}

async function grow(server, model) {
  const { database, gates } = await fleetOf(server, model, "bulk");
  const costs = [];
  let commands = 0;
  for (const size of SIZES) {
    for (const gate of gates) await gate.append(size / GATES / 2 - commands);
    commands = size / GATES / 2;
    const [before, startMs] = [await usageOf(server, database), performance.now()];
    const waiting = [...gates];
    await Promise.all(
      [1, 2, 3, 4].map(async () => {
        while (waiting.length > 0) await waiting.pop().ship();
      }),
    );
    const [shipS, after] = [(performance.now() - startMs) / 1000, await usageOf(server, database)];
    const [records, cpuMs, bytes] = ["records", "cpuMs", "bytes"].map((key) => after[key] - before[key]);
    console.log(
      `backlog of ${records} records: ${(records / shipS).toFixed(0)} a second; each ${(cpuMs / records).toFixed(3)} ms of the server's CPU, and ${(bytes / records).toFixed(0)} bytes`,
    );
    // Left to itself, the server would do this during the measurement.
    for (const sql of ["VACUUM ANALYZE", "CHECKPOINT"]) await database.sql(sql);
    const runs = Array.from({ length: VERIFY_ROUNDS }, () => measureApart("verify", database));
    costs.push(runs.sort((one, other) => one.wallS - other.wallS)[Math.floor(VERIFY_ROUNDS / 2)]);
    show("verify", costs.at(-1));
    if (size === SIZES[0]) show("replay", measureApart("replay", database));
  }
  await closeAll(gates);
  const [small, large] = costs;
  target("verify, time of large / small", large.wallS / small.wallS, { atMost: 12 });
  target("verify, peak memory of large / small", large.peakMiB / small.peakMiB, { atMost: 1.5 });
}

function show(task, { records, wallS, peakMiB }) {
  console.log(
    `${task} of ${records} ${task === "verify" ? "records" : "decisions"}: ${wallS.toFixed(2)} s, ${peakMiB.toFixed(0)} MiB`,
  );
}

function measureApart(task, database) {
  const args = [fileURLToPath(import.meta.url), task, database.url("auditor")];
  return JSON.parse(execFileSync(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] }));
}

/** Each figure comes from a new process, and leaves out its start. */
async function measureHere(task, from) {
  const fleet = await openFleet({ from });
  const startMs = performance.now();
  const result = await fleet[task]();
  const wallS = (performance.now() - startMs) / 1000;
  await fleet.close();
  if (!result.ok || result.same !== result.decisions) throw new Error(JSON.stringify(result));
  // Unlike maxRSS, this does not start from the parent's.
  const peakMiB = /VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1] / 1024;
  console.log(JSON.stringify({ records: result.records ?? result.decisions, wallS, peakMiB }));
}

/** Runs one real command. The gates write copies of its records, each with new text. */
async function realRecords() {
  const { openGate } = await import("../dist/index.js");
  const { state, workspace } = scratchFolders();
  const gate = await openGate({ policy: POLICY, state, workspace });
  const { id } = await gate.run({ command: 'echo "fix 0" | head -3' });
  await gate.close();
  const audit = await openAudit({ state });
  const [decision, outcome] = (await audit.entry(id)).map(({ seq, hash, ...record }) => record);
  await audit.close();
  return { state, decision, outcome };
}

/** Each gate has its own state folder, and its own login, which can only append. */
async function fleetOf(server, { state: original, decision, outcome }, label) {
  const { openStore } = await import("../dist/store/store.js");
  const database = await server.createDatabase();
  await setUpFleet({ to: database.url() });
  if (label === "live") await server.createLogin("auditor", "IN ROLE sallyport_reader");
  const gates = [];
  for (let place = 0; place < GATES; place++) {
    const [{ state }, name] = [scratchFolders(), `${label}_${place}`];
    await server.createLogin(name, "IN ROLE sallyport_writer");
    mkdirSync(state, { mode: 0o700 });
    for (const part of ["policies", "state.db"])
      cpSync(join(original, part), join(state, part), { recursive: true });
    const [store, to] = [await openStore(state), database.url(name)];
    const append = (commands) =>
      store.database.locked("NORMAL", () => {
        for (let at = 0; at < commands; at++) {
          const own = { id: randomUUID(), atMs: Date.now() };
          const invocation = { command: `echo "fix ${own.id}" | head -3` };
          store.journal.append({ ...decision, ...own, request: { ...decision.request, invocation } });
          store.journal.append({ ...outcome, ...own });
        }
      });
    gates.push({ state, name, to, store, append, ship: () => shipJournal({ state, to, gate: name }) });
  }
  return { database, gates };
}

function closeAll(gates) {
  return Promise.all(gates.map(({ store }) => store.database.close()));
}

async function usageOf(server, database) {
  // A session's figures come in when its process ends.
  await sleep(300);
  const [counts] = await database.sql(`SELECT sessions::int AS rounds, session_time AS "sessionMs",
    (SELECT count(*)::int FROM sallyport_records) AS records, pg_database_size(datid)::float AS bytes
    FROM pg_stat_database WHERE datname = current_database()`);
  const children = readFileSync(`/proc/${server.pid()}/task/${server.pid()}/children`, "utf8")
    .split(" ")
    .filter(Boolean);
  return { ...counts, cpuMs: [server.pid(), ...children].reduce((sum, pid) => sum + cpuMsOf(pid), 0) };
}

/** With that of its children that have ended. */
function cpuMsOf(pid) {
  try {
    const ticks = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 15);
    return 10 * ticks.reduce((sum, count) => sum + Number(count), 0);
  } catch {
    return 0;
  }
}

/** The tests' helper is TypeScript, which Node 20 cannot load by itself. */
async function postgres() {
  const { build } = await import("rolldown");
  const input = fileURLToPath(new URL("../test/support/postgres.ts", import.meta.url));
  const file = join(scratchFolders().workspace, "postgres.mjs");
  await build({
    input,
    platform: "node",
    external: ["pg"],
    output: { file, paths: { pg: import.meta.resolve("pg") } },
  });
  return import(file);
}
