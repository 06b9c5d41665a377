import { createRequire } from "node:module";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";

export const VERSION: string = createRequire(import.meta.url)("../package.json").version;

/** Holds package.json and dist. */
export const PACKAGE_FOLDER: string = dirname(dirname(fileURLToPath(import.meta.url)));
