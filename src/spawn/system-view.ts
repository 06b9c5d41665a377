import { lstatSync, readlinkSync } from "node:fs";
import type { Mount } from "../machine/inputs.js";

/** An allowlist. A read-only mount does not stop `connect()`, so /run, /var and the homes stay out. */
export const SYSTEM_FOLDERS: readonly string[] = [
  ...["/usr", "/etc", "/opt", "/nix/store"],
  ...["/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"],
];

/** The least that lets a system program run. */
export function systemMounts(): Mount[] {
  return SYSTEM_FOLDERS.flatMap((path): Mount[] => {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (stats === undefined) return [];
    return [
      stats.isSymbolicLink() ? { kind: "link", path, target: readlinkSync(path) } : { kind: "read", path },
    ];
  });
}
