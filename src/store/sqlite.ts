import { createRequire } from "node:module";
import Sqlite from "better-sqlite3";
import { SallyportError } from "../errors.js";

/** better-sqlite3 13 needs Node 22, and crashes an older one. npm picks 12 there, but other installers may not. */
export function openSqlite(file: string, options: Sqlite.Options): Sqlite.Database {
  if (Number.parseInt(process.versions.node, 10) < 22) {
    const { version } = createRequire(import.meta.url)("better-sqlite3/package.json");
    if (Number.parseInt(version, 10) >= 13) {
      const message =
        `better-sqlite3 ${version} needs Node.js 22, and this is ${process.versions.node}. ` +
        "Use a newer Node.js, or run: npm install better-sqlite3@12";
      throw new SallyportError("state-unusable", message);
    }
  }
  return new Sqlite(file, options);
}
