import { statSync } from "node:fs";
import Sqlite from "better-sqlite3";
import type { Lease, Locks } from "./leases.js";

/** Off Linux: SQLite's lock on an empty database, which it knows how to take on every system. */
export const DATABASE_LOCKS: Locks = {
  prefix: () => "",

  take(file: string): Omit<Lease, "name"> {
    const database = new Sqlite(file).exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return { descriptor: null, close: () => void database.close() };
  },

  requireFree(file: string): void {
    statSync(file);
    const database = new Sqlite(file, { readonly: true, timeout: 0 });
    try {
      database.pragma("user_version");
    } finally {
      database.close();
    }
  },
};
