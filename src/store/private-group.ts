import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type Koffi from "koffi";

type GetAttribute = (path: string, name: string, value: null, size: number) => number;
let getAttribute: GetAttribute | undefined;

/** Whether the group holds this user alone, as is usual where the umask is 002. */
export function isPrivateGroup(uid: number, gid: number, users: string, groups: string): boolean {
  const accounts = rowsOf(users);
  const name = accounts.find(([, , id]) => id === `${uid}`)?.[0];
  const entries = rowsOf(groups).filter(([, , id]) => id === `${gid}`);
  // A directory service may add members that these files lack, so the group must be the user's by convention too.
  const isNamesake = entries.length === 0 ? uid === gid : entries.every(([group]) => group === name);
  return (
    isNamesake &&
    entries.every(([, , , members = ""]) =>
      members.split(",").every((member) => member === "" || member === name),
    ) &&
    accounts.every(([, , id, primary]) => primary !== `${gid}` || id === `${uid}`)
  );
}

/** Whether a group write bit lets anyone in but the owner. Under an ACL, that bit speaks for its named users too. */
export function groupAdmitsOthers(path: string, uid: number, gid: number): boolean {
  try {
    return !isGroupPrivateHere(uid, gid) || hasAcl(path);
  } catch {
    return true;
  }
}

/** False in any doubt. */
export function isGroupPrivateHere(uid: number, gid: number): boolean {
  try {
    return isPrivateGroup(uid, gid, readFileSync("/etc/passwd", "utf8"), readFileSync("/etc/group", "utf8"));
  } catch {
    return false;
  }
}

function hasAcl(path: string): boolean {
  getAttribute ??= (createRequire(import.meta.url)("koffi") as typeof Koffi)
    .load("libc.so.6")
    .func("long getxattr(const char *, const char *, void *, size_t)") as GetAttribute;
  return getAttribute(path, "system.posix_acl_access", null, 0) > 0;
}

function rowsOf(text: string): string[][] {
  return text.split("\n").map((line) => line.split(":"));
}
