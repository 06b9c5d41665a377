import { lstatSync, readlinkSync, type Stats } from "node:fs";
import { isAbsolute, join } from "node:path";
import { groupAdmitsOthers } from "./private-group.js";

/** Linux gives up after as many. */
const MAX_LINKS = 40;
const STICKY = 0o1000;
const GROUP_WRITE = 0o020;
const OTHER_WRITE = 0o002;

export interface Step {
  readonly path: string;
  readonly stats: Stats;
}

/** Every folder, link and file that the kernel passes to reach an absolute path, the root first. */
export function wayTo(path: string): Step[] {
  const steps: Step[] = [{ path: "/", stats: lstatSync("/") }];
  const rest = path.split("/");
  let folder = "/";
  for (let links = 0; rest.length > 0; ) {
    const next = join(folder, rest.shift() ?? "");
    if (next === folder) continue;
    const stats = lstatSync(next);
    steps.push({ path: next, stats });
    if (!stats.isSymbolicLink()) {
      folder = next;
      continue;
    }
    if (++links > MAX_LINKS) throw new Error("it leads through too many links");
    const target = readlinkSync(next);
    if (isAbsolute(target)) folder = "/";
    rest.unshift(...target.split("/"));
  }
  return steps;
}

/** How another user could change or replace the file at the end of `way`, with the cure. Null if none could. */
export function exposureOf(way: readonly Step[]): string | null {
  // In a user namespace root's files show another owner, that of "/".
  const trusted = [0, process.geteuid?.(), way[0]?.stats.uid];
  for (const { path, stats } of way) {
    const { uid, gid, mode } = stats;
    if (!trusted.includes(uid))
      return `${path} belongs to UID ${uid}; keep the policy where you or root own it`;
    // In a sticky folder only an entry's owner can replace it, and the next step checks that owner.
    if (stats.isSymbolicLink() || (stats.isDirectory() && mode & STICKY)) continue;
    if (mode & OTHER_WRITE) return `${path} is writable by everyone; run chmod go-w on it`;
    if (mode & GROUP_WRITE && groupAdmitsOthers(path, uid, gid)) {
      return `${path} is writable by group ${gid} or through an ACL; run chmod g-w on it`;
    }
  }
  return null;
}
