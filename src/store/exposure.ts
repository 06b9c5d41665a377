import { type Stats, statSync } from "node:fs";
import { IS_WINDOWS } from "../platform.js";
import { groupAdmitsOthers } from "./private-group.js";

const GROUP_WRITE = 0o020;
const OTHER_WRITE = 0o002;

/**
 * How another user could write this file, with the cure. Null if none could. Its folders are not looked
 * at: a file put in its place has another owner, and no longer matches its pin.
 */
export function exposureOf(path: string, { uid, gid, mode }: Stats = statSync(path)): string | null {
  // Node makes up an owner and a mode there.
  if (IS_WINDOWS) return null;
  // In a user namespace root's files show another owner, that of "/".
  if (![0, process.geteuid?.(), statSync("/").uid].includes(uid)) {
    return `${path} belongs to UID ${uid}; use a copy that you or root own`;
  }
  if (mode & OTHER_WRITE) return `${path} is writable by everyone; run chmod go-w on it`;
  if (mode & GROUP_WRITE && groupAdmitsOthers(path, uid, gid)) {
    return `${path} is writable by group ${gid} or through an ACL; run chmod g-w on it`;
  }
  return null;
}
