import { createHash, randomUUID } from "node:crypto";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { openAudit } from "../../src/audit/index.js";
import { chainHash, GENESIS } from "../../src/store/journal.js";
import { cliArgv, runProgram, scratch } from "../support/index.js";

export async function audited(state, use) {
  const audit = await openAudit({ state });
  return use(audit).finally(() => audit.close());
}

export async function logOf(state, filter = {}) {
  const records = [];
  await audited(state, async (audit) => {
    for await (const record of audit.log(filter)) records.push(record);
  });
  return records;
}

export function auditCli(where, ...args) {
  return runProgram(where, [...cliArgv(where), "audit", ...args, "--state", where.state]);
}

/** A scratch whose state folder has the journal and policies of `state`. */
export function copyOf(state, identity = undefined) {
  const where = scratch(identity);
  mkdirSync(where.state, { mode: 0o700 });
  for (const name of ["policies", "state.db"])
    cpSync(join(state, name), join(where.state, name), { recursive: true });
  return where;
}

/** `change` gets the rows, and changes them in place or returns others. */
export function alter(state, change) {
  const database = new Sqlite(join(state, "state.db"));
  const rows = database.prepare("SELECT * FROM journal ORDER BY seq").all();
  const insert = database.prepare("INSERT INTO journal VALUES (@seq, @hash, @body)");
  database.transaction(() => {
    database.exec("DELETE FROM journal");
    for (const row of change(rows) ?? rows) insert.run(row);
  })();
  database.close();
}

export function renumbered(rows) {
  return rows.map((row, at) => ({ ...row, seq: at + 1 }));
}

/** What someone who can write the database does to hide a change. */
export function rechained(records) {
  let hash = GENESIS;
  return records.map((record, at) => {
    const body = JSON.stringify(record);
    hash = chainHash(hash, at + 1, body);
    return { seq: at + 1, hash, body };
  });
}

export function rewrite(state, change) {
  alter(state, (rows) => {
    const records = rows.map(({ body }) => JSON.parse(body));
    return rechained(change(records) ?? records);
  });
}

/** Every name under a folder, with the digest of each file. */
export function bytesOf(folder) {
  if (!existsSync(folder)) return null;
  const digest = (path) =>
    statSync(path).isFile() && createHash("sha256").update(readFileSync(path)).digest("hex");
  return Object.fromEntries(
    readdirSync(folder, { recursive: true }).map((name) => [name, digest(join(folder, name))]),
  );
}

/** Lengthens the journal with copies of its last record, which must be a one-off owner's refusal. */
export function lengthen(state, copies) {
  rewrite(state, (records) => [
    ...records,
    ...Array.from({ length: copies }, () => ({ ...records.at(-1), id: randomUUID() })),
  ]);
}
