import { codeOf } from "../errno.js";
import { messageOf, SallyportError } from "../errors.js";
import { stateFailure } from "./folder.js";

export function isBusy(error: unknown): boolean {
  return /^SQLITE_(BUSY|PROTOCOL)/.test(codeOf(error) ?? "");
}

/** Names the cause of an error from SQLite or the file system. Any other error passes through. */
export function databaseFailure(file: string, error: unknown): unknown {
  const code = codeOf(error);
  if (error instanceof SallyportError) return error;
  if (isBusy(error)) {
    return new SallyportError("state-locked", `${file} stays locked by another process.`, { cause: error });
  }
  if (code === "SQLITE_FULL" || code === "SQLITE_IOERR_SHMSIZE") {
    return new SallyportError("state-full", `Cannot write ${file}: the disk is full.`, { cause: error });
  }
  if (/^SQLITE_(CORRUPT|NOTADB)/.test(code ?? "")) {
    const message = `${file} is corrupt (${messageOf(error)}). Restore it, or name another state folder.`;
    return new SallyportError("state-corrupt", message, { cause: error });
  }
  if (/Could not locate the bindings file|NODE_MODULE_VERSION/.test(messageOf(error))) {
    const message =
      "better-sqlite3 was not built for this Node.js, probably because npm skipped its install script. " +
      "Run: npm rebuild better-sqlite3 --ignore-scripts=false";
    return new SallyportError("state-unusable", message, { cause: error });
  }
  return code === undefined ? error : stateFailure(`Cannot use ${file}`, error);
}
