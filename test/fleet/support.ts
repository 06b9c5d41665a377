import { randomUUID } from "node:crypto";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { afterAll, beforeAll, expect } from "vitest";
import { openFleet } from "../../src/audit/index.js";
import { openGate } from "../../src/index.js";
import { openStore } from "../../src/store/store.js";
import { cliArgv, runProgram, scratch } from "../support/index.js";
import { startPostgres } from "../support/postgres.js";

export const POLICY = {
  default: "deny",
  rule: [{ id: "basics", decision: "allow", command: [["true", "echo"]] }],
};

/** One server for a file's tests. The object is filled before the first. */
export function sharedServer(options = {}) {
  const server = {};
  beforeAll(async () => void Object.assign(server, await startPostgres(options)));
  afterAll(() => server.remove?.());
  return server;
}

/** Real requests. All but `true` and `echo` are refused, which is quick. */
export async function request({ state, workspace }, ...argvs) {
  const gate = await openGate({ policy: POLICY, state, workspace });
  const ids = [];
  for (const argv of argvs) ids.push((await gate.run({ argv })).id);
  await gate.close();
  return ids;
}

/** A state folder with this many refusals. */
export async function gateWith(refusals) {
  const where = scratch();
  await request(where, ["rm", randomUUID()]);
  await grow(where, refusals - 1);
  return where;
}

/** Appends copies of the last refusal. */
export async function grow({ state }, copies, change = () => {}) {
  const model = rowsOf(state).findLast(({ body }) => body.includes('"policy-denied"'));
  const { database, journal } = await openStore(state);
  await database.locked("NORMAL", () => {
    for (let at = 0; at < copies; at++) {
      const record = { ...JSON.parse(model.body), id: randomUUID(), atMs: Date.now() };
      change(record, at);
      journal.append(record);
    }
  });
  await database.close();
}

export function inSqlite(state, use) {
  const database = new Sqlite(join(state, "state.db"));
  try {
    return use(database);
  } finally {
    database.close();
  }
}

export function rowsOf(state) {
  return inSqlite(state, (database) => database.prepare("SELECT * FROM journal ORDER BY seq").all());
}

export function shippedRows(database, gateId = null) {
  const sql =
    "SELECT seq::int, hash, body FROM sallyport_records WHERE gate = coalesce($1, gate) ORDER BY chain, seq";
  return database.sql(sql, [gateId]);
}

/** Every record is there once, in order, as it was written. */
export async function expectCopy(database, { state }, gateId = null) {
  expect(await shippedRows(database, gateId)).toEqual(rowsOf(state));
}

export async function inFleet(from, use, gate = undefined) {
  const fleet = await openFleet({ from, gate });
  return use(fleet).finally(() => fleet.close());
}

export const verified = (from, gate = undefined) => inFleet(from, (fleet) => fleet.verify(), gate);
export const replayed = (from, gate = undefined) => inFleet(from, (fleet) => fleet.replay(), gate);

/** With no `--state`, in a home that has no state folder. */
export function auditorCli(where, ...args) {
  return runProgram(where, [...cliArgv(where), "audit", ...args]);
}
