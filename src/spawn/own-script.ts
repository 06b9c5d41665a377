import { join } from "node:path";
import { PACKAGE_FOLDER } from "../version.js";
import type { Argv } from "./linux/posix-spawn.js";

/** How to start one of our own programs, a `*main.ts`. Always its bundle, also when this one runs from source. */
export function ownScript(path: string): Argv {
  return [process.execPath, join(PACKAGE_FOLDER, "dist/bundle", path)];
}
