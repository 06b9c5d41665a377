import { chmodSync, lstatSync, mkdirSync, readdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { codeOf } from "../errno.js";
import { messageOf, SallyportError } from "../errors.js";
import { IS_WINDOWS } from "../platform.js";
import { singleQuoted } from "../single-quoted.js";

const PRIVATE = 0o700;

/** The XDG specification has a relative XDG_STATE_HOME ignored. */
export function defaultStateFolder(): string {
  const base = process.env.XDG_STATE_HOME || (IS_WINDOWS && process.env.LOCALAPPDATA) || "";
  return join(isAbsolute(base) ? base : join(homeFolder(), ".local", "state"), "sallyport");
}

/** Creates the folder if need be, makes sure that only the caller can enter it, and returns its real path. */
export function openStateFolder(path: string): string {
  try {
    mkdirSync(path, { recursive: true, mode: PRIVATE });
    const folder = realpathSync.native(path);
    requireOwned(folder);
    if (!isPrivate(folder)) tighten(folder);
    return folder;
  } catch (error) {
    if (error instanceof SallyportError) throw error;
    if (codeOf(error) === "EEXIST") throw unusable(`The state folder ${path} is not a directory.`);
    throw stateFailure(`Cannot open the state folder ${path}`, error);
  }
}

/** A file system error under the state folder, as one of ours. */
export function stateFailure(action: string, cause: unknown): SallyportError {
  const isFull = codeOf(cause) === "ENOSPC" || codeOf(cause) === "EDQUOT";
  return new SallyportError(isFull ? "state-full" : "state-unusable", `${action}: ${messageOf(cause)}`, {
    cause,
  });
}

/** What others could reach may have been read or planted, so only an empty folder is taken over. */
function tighten(folder: string): void {
  if (readdirSync(folder).length === 0) {
    chmodSync(folder, PRIVATE);
    // Another user may have slipped something in just before the chmod.
    for (const name of readdirSync(folder)) requireOwned(join(folder, name));
  }
  // Looked at again, since a process like this one may have tightened and filled it meanwhile.
  if (isPrivate(folder)) return;
  const mode = (statSync(folder).mode & 0o777).toString(8);
  throw unusable(
    `The state folder ${folder} has mode ${mode} and must be private. Run: chmod 700 ${singleQuoted(folder)}`,
  );
}

export function isPrivate(folder: string): boolean {
  // Windows has no modes. The folder inherits its ACL, which under the profile is private.
  return IS_WINDOWS || (statSync(folder).mode & 0o777) === PRIVATE;
}

function requireOwned(path: string): void {
  const owner = lstatSync(path, { throwIfNoEntry: false })?.uid;
  const caller = process.geteuid?.();
  if (owner === undefined || caller === undefined || owner === caller) return;
  throw unusable(`${path} belongs to UID ${owner}, not to UID ${caller}. Name a state folder of your own.`);
}

function homeFolder(): string {
  try {
    if (isAbsolute(homedir())) return homedir();
  } catch {
    // A numeric UID with no account and no HOME has no home folder.
  }
  throw unusable("There is no home folder to keep state in. Set XDG_STATE_HOME, or name a state folder.");
}

function unusable(message: string): SallyportError {
  return new SallyportError("state-unusable", message);
}
