import type { Stats } from "node:fs";
import { codeOf } from "../../errno.js";
import { checked, libc } from "../../spawn/linux/libc.js";
import { isGroupPrivateHere } from "../../store/private-group.js";
import type { Principal } from "./reach.js";

const WRITE: number = 0o2;
const ACL_TAG = { user: 0x02, owningGroup: 0x04, group: 0x08 } as const;
const ACL_HEADER_BYTES: number = 4;
const ACL_ENTRY_BYTES: number = 8;
const MAX_ACL_BYTES: number = 64 * 1024;

/** Judges what another UID can write, by modes and ACLs. */
export function byModes(uid: number): Principal {
  return { uid, ifBlocked: "exposed", mayWrite: (path, stats) => modeLetsWrite(uid, path, stats) };
}

/**
 * Whether a file's mode and ACL could let `uid` write it. A process may hold groups that no file lists,
 * so every group counts but the owner's private one.
 */
function modeLetsWrite(uid: number, path: string, stats: Stats): boolean {
  if (stats.mode & WRITE) return true;
  // Under an ACL these bits are its mask, which caps every entry.
  if (((stats.mode >> 3) & WRITE) === 0) return false;
  const isGroupShared = (): boolean => stats.gid === uid || !isGroupPrivateHere(stats.uid, stats.gid);
  const acl = aclOf(path);
  if (acl === "unreadable") return true;
  if (acl === "none") return isGroupShared();
  for (let at = ACL_HEADER_BYTES; at + ACL_ENTRY_BYTES <= acl.length; at += ACL_ENTRY_BYTES) {
    const [tag, permissions, id] = [acl.readUInt16LE(at), acl.readUInt16LE(at + 2), acl.readUInt32LE(at + 4)];
    if ((permissions & WRITE) === 0) continue;
    if (
      tag === ACL_TAG.group ||
      (tag === ACL_TAG.user && id === uid) ||
      (tag === ACL_TAG.owningGroup && isGroupShared())
    )
      return true;
  }
  return false;
}

function aclOf(path: string): Buffer | "none" | "unreadable" {
  const acl = Buffer.allocUnsafe(MAX_ACL_BYTES);
  try {
    return acl.subarray(
      0,
      checked("getxattr", libc().getxattr(path, "system.posix_acl_access", acl, acl.length)),
    );
  } catch (error) {
    return ["ENODATA", "ENOTSUP"].includes(codeOf(error) ?? "") ? "none" : "unreadable";
  }
}
