import { join } from "node:path";
import Sqlite from "better-sqlite3";

/** Reads the database directly, so that the gate is not the witness of its own work. */
export function rowsOf(state, table) {
  const database = new Sqlite(join(state, "state.db"), { readonly: true, fileMustExist: true });
  try {
    return database.prepare(`SELECT * FROM ${table} ORDER BY 1`).all();
  } finally {
    database.close();
  }
}

export function recordsOf(state) {
  return rowsOf(state, "journal").map(({ body }) => JSON.parse(body));
}

/** What the journal says of one request, in order, such as `["queued", "admitted", "exited"]`. */
export function storyOf(records, id) {
  return records
    .filter((record) => record.id === id && record.kind !== "changes")
    .map(({ conclusion, status }) => conclusion?.code ?? conclusion?.state ?? status);
}
