import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import Sqlite from "better-sqlite3";
import { SallyportError } from "../errors.js";

const require: NodeJS.Require = createRequire(import.meta.url);

export function openSqlite(file: string, options: Sqlite.Options): Sqlite.Database {
  refuseUnfitVersion();
  // Version 12 would find this only after some slow misses.
  const built = join(dirname(require.resolve("better-sqlite3")), "../build/Release/better_sqlite3.node");
  return new Sqlite(file, existsSync(built) ? { ...options, nativeBinding: built } : options);
}

/** Version 13 needs Node 22, and crashes an older one. npm picks 12 there, but other installers may not. */
function refuseUnfitVersion(): void {
  if (Number.parseInt(process.versions.node, 10) >= 22) return;
  const { version } = require("better-sqlite3/package.json");
  if (Number.parseInt(version, 10) < 13) return;
  throw new SallyportError(
    "state-unusable",
    `better-sqlite3 ${version} needs Node.js 22, and this is ${process.versions.node}. ` +
      "Use a newer Node.js, or run: npm install better-sqlite3@12",
  );
}
