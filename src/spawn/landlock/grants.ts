import { existsSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Mount } from "../../machine/inputs.js";
import { isWithin, isWithinAny } from "../../paths.js";
import type { Grant } from "./ruleset.js";

const DEVICES: readonly string[] = [
  "/dev/null",
  "/dev/zero",
  "/dev/full",
  "/dev/random",
  "/dev/urandom",
  "/dev/tty",
];
/** POSIX semaphores live here, and Python's locks are made of them. */
export const SHARED_MEMORY: string = "/dev/shm";

/** By its name, or by where it leads. */
export function isInSharedMemory(path: string): boolean {
  return [path, realPathOf(path)].some((form) =>
    isWithinAny(form, [SHARED_MEMORY, realPathOf(SHARED_MEMORY)]),
  );
}

function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : join(realPathOf(dirname(path)), basename(path));
}

/** The host's part of a view, as grants. The machine has refused any view that takes something back from a writable folder. */
export function grantsFor(mounts: readonly Mount[]): Grant[] {
  const hidden = mounts.filter((mount) => mount.kind === "hide");
  const readable = (path: string): Grant[] => {
    const beneath = hidden.filter((mount) => isWithin(mount.path, path));
    if (beneath.length === 0) return [{ on: path, access: "read" }];
    if (beneath.some((mount) => mount.path === path)) return [];
    // Landlock only grants, so a folder with something hidden is granted entry by entry.
    const entries = readdirSync(path, { withFileTypes: true }).filter((entry) => !entry.isSymbolicLink());
    const listing: Grant[] = beneath.some(({ shape }) => shape === "folder")
      ? []
      : [{ on: path, access: "list" }];
    return [...listing, ...entries.flatMap(({ name }) => readable(join(path, name)))];
  };
  return [
    ...mounts.flatMap(({ kind, path }): Grant[] =>
      kind === "read" ? readable(path) : kind === "write" ? [{ on: path, access: "write" }] : [],
    ),
    // Another process's memory, environment and descriptors there need the right to trace it, which Landlock denies.
    { on: "/proc", access: "read" },
    ...present(DEVICES, "device"),
    ...present([SHARED_MEMORY], "blind"),
  ];
}

function present(paths: readonly string[], access: Grant["access"]): Grant[] {
  return paths.filter((path) => existsSync(path)).map((path) => ({ on: realpathSync.native(path), access }));
}
