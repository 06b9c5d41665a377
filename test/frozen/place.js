// Records hold real paths, so a frozen state is made and opened at one path, in a private mount namespace.
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";

const PLACE = "/mnt";

export const PATHS = {
  state: `${PLACE}/state`,
  workspace: `${PLACE}/workspace`,
  policy: `${PLACE}/policy.toml`,
};

export const ENVIRONMENT = { HOME: `${PLACE}/home`, LANG: "C.UTF-8", PATH: "/usr/bin:/bin" };

/** Goes before a command that is to find `folder` at that path. */
export function placing(folder) {
  return ["bwrap", "--dev-bind", "/", "/", "--bind", folder, PLACE, "--chdir", PATHS.workspace, "--"];
}

/** Copies what lasts, with the database as SQL. */
export function freeze(folder, frozen) {
  rmSync(frozen, { recursive: true, force: true });
  const filter = (path) => !/\/state\/(state\.db.*|leases|instances|caches)$/.test(path);
  for (const name of ["state", "policy.toml"])
    cpSync(join(folder, name), join(frozen, name), { recursive: true, filter });
  const database = new Sqlite(join(folder, "state/state.db"));
  writeFileSync(join(frozen, "state.sql"), dump(database));
  database.close();
}

/** Git keeps no modes, so they are given here. */
export function thaw(frozen, folder) {
  mkdirSync(join(folder, "state"), { mode: 0o700 });
  cpSync(join(frozen, "state"), join(folder, "state"), { recursive: true });
  writeFileSync(join(folder, "policy.toml"), readFileSync(join(frozen, "policy.toml")), { mode: 0o644 });
  const database = new Sqlite(join(folder, "state/state.db"));
  database.exec(readFileSync(join(frozen, "state.sql"), "utf8"));
  database.close();
}

function dump(database) {
  const column = (sql) => database.prepare(sql).pluck().all();
  const rowsOf = (table) => {
    const values = column(`SELECT 'quote(' || name || ')' FROM pragma_table_info('${table}')`);
    const rows = column(`SELECT ${values.join(" || ', ' || ")} FROM ${table}`);
    return rows.map((row) => `INSERT INTO ${table} VALUES (${row})`);
  };
  const statements = [
    ...["journal_mode", "application_id", "user_version"].map(
      (name) => `PRAGMA ${name} = ${column(`PRAGMA ${name}`)}`,
    ),
    "BEGIN",
    ...column("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL"),
    ...column("SELECT name FROM sqlite_schema WHERE type = 'table'").flatMap(rowsOf),
    "COMMIT",
  ];
  return statements.map((statement) => `${statement};\n`).join("");
}
