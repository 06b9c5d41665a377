// Records hold real paths, so a frozen state is made and opened at one path, in a private mount namespace.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";

const PLACE = "/mnt";

export const PATHS = {
  state: `${PLACE}/state`,
  workspace: `${PLACE}/workspace`,
  policy: `${PLACE}/policy.toml`,
};

export const SERVED = {
  token: "not-a-real-token-of-grace",
  request: { argv: ["echo", "served"], idempotencyKey: "frozen" },
  options: {
    address: { host: "127.0.0.1", port: 0 },
    tls: null,
    tokens: `${PLACE}/state/tokens`,
    log: console.error,
  },
};

export const ENVIRONMENT = { HOME: `${PLACE}/home`, LANG: "C.UTF-8", PATH: "/usr/bin:/bin" };

/** Goes before a command that is to find `folder` at that path. */
export function placing(folder, more = []) {
  return [
    "bwrap",
    "--dev-bind",
    "/",
    "/",
    ...more,
    "--bind",
    folder,
    PLACE,
    "--chdir",
    PATHS.workspace,
    "--",
  ];
}

/** Copies what lasts, with the database as SQL. */
export function freeze(folder, frozen) {
  rmSync(frozen, { recursive: true, force: true });
  const filter = (path) =>
    !/\/state\/(state\.db.*|reserve|running|holders|leases|keepers|instances|caches|checkpoints\/swept|checkpoints\/.*\/index\.db.*)$/.test(
      path,
    );
  for (const name of ["state", "policy.toml"])
    cpSync(join(folder, name), join(frozen, name), { recursive: true, filter });
  for (const [file, sql] of databasesIn(folder)) {
    const database = new Sqlite(join(folder, file));
    writeFileSync(join(frozen, sql), dump(database));
    database.close();
  }
}

/** Git keeps no modes, so they are given here. */
export function thaw(frozen, folder) {
  mkdirSync(join(folder, "state"), { mode: 0o700 });
  cpSync(join(frozen, "state"), join(folder, "state"), { recursive: true });
  writeFileSync(join(folder, "policy.toml"), readFileSync(join(frozen, "policy.toml")), { mode: 0o644 });
  for (const [file, sql] of databasesIn(frozen))
    new Sqlite(join(folder, file)).exec(readFileSync(join(frozen, sql), "utf8")).close();
}

/** Each with the name of its dump. */
function databasesIn(folder) {
  const roots = existsSync(join(folder, "state/checkpoints"))
    ? readdirSync(join(folder, "state/checkpoints"))
    : [];
  const indexes = roots.filter((name) => name !== "swept").map((name) => `state/checkpoints/${name}/index`);
  return [["state/state.db", "state.sql"], ...indexes.map((index) => [`${index}.db`, `${index}.sql`])];
}

function dump(database) {
  const column = (sql) => database.prepare(sql).pluck().all();
  const rowsOf = (table) => {
    const values = column(`SELECT 'quote(' || name || ')' FROM pragma_table_info('${table}')`);
    const rows = column(`SELECT ${values.join(" || ', ' || ")} FROM ${table}`);
    return rows.map((row) => `INSERT INTO ${table} VALUES (${row})`);
  };
  const statements = [
    ...["auto_vacuum", "journal_mode", "application_id", "user_version"].map(
      (name) => `PRAGMA ${name} = ${column(`PRAGMA ${name}`)}`,
    ),
    "BEGIN",
    ...column("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL AND name != 'sqlite_sequence'"),
    ...column("SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'sqlite_sequence'").flatMap(
      rowsOf,
    ),
    "COMMIT",
  ];
  return statements.map((statement) => `${statement};\n`).join("");
}
