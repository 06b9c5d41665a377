import { accessSync, constants } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isWithin } from "../../paths.js";
import { readOrEmpty } from "../linux/processes.js";

export type Controller = "memory" | "pids";

/** A cgroup beneath which this process may make its own. */
export interface Parent {
  readonly folder: string;
  readonly version: 1 | 2;
}

/** `process` is the folder in /proc that describes us. */
export function parentFor(controller: Controller, process: string = "/proc/self"): Parent | null {
  const memberships = readOrEmpty(`${process}/cgroup`)
    .split("\n")
    .map((line) => /^\d+:([^:]*):(.*)$/.exec(line) ?? []);
  const first = memberships.find(([, controllers]) => controllers?.split(",").includes(controller));
  const [, , path] = first ?? memberships.find(([, controllers]) => controllers === "") ?? [];
  const own = path === undefined ? null : mountedAt(path, first ? controller : null, process);
  if (own === null) return null;
  if (first) return mayWrite(own.folder) ? { folder: own.folder, version: 1 } : null;
  // In version 2 a cgroup with processes hands no controller down, so ours become its siblings.
  const folder = [own.folder, dirname(own.folder)].find(
    (candidate) =>
      isWithin(candidate, own.top) &&
      readOrEmpty(join(candidate, "cgroup.subtree_control")).split(/\s/).includes(controller) &&
      mayWrite(candidate) &&
      mayWrite(join(candidate, "cgroup.procs")),
  );
  return folder === undefined ? null : { folder, version: 2 };
}

/** `controller` null: the unified hierarchy. */
function mountedAt(
  path: string,
  controller: Controller | null,
  process: string,
): { top: string; folder: string } | null {
  for (const line of readOrEmpty(`${process}/mountinfo`).split("\n")) {
    const [mount = "", system = ""] = line.split(" - ");
    const [, , , root = "", top = ""] = mount.split(" ");
    const [type, , options = ""] = system.split(" ");
    const isIt =
      controller === null ? type === "cgroup2" : type === "cgroup" && options.split(",").includes(controller);
    if (isIt && isWithin(path, root)) return { top, folder: join(top, relative(root, path)) };
  }
  return null;
}

function mayWrite(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
