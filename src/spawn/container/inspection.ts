import { closeSync, constants, fstatSync, openSync, readFileSync, readlinkSync } from "node:fs";
import { isWithin } from "../../paths.js";
import type { IdMaps, IdRange } from "../../policy/types.js";
import { O_PATH } from "../linux/constants.js";
import type { Volume } from "./arguments.js";

/**
 * An engine mounts by name, so a running command could swap a source for a link to somewhere else. This gives
 * the device and inode that each target must show. Where the engine runs in a virtual machine, they differ anyway.
 */
export function expectedFiles(volumes: readonly Volume[], state: string): Map<string, string> {
  if (process.platform !== "linux") return new Map();
  const pairs = volumes.flatMap(({ target, source }): [string, string][] =>
    source === null || isWithin(source, state) ? [] : [[target, identify(source)]],
  );
  return new Map(pairs);
}

/** `description` is the init's, from before any command ran. */
export function requireMounts(
  description: string,
  volumes: readonly Volume[],
  expected: ReadonlyMap<string, string>,
): void {
  const [table = "", files = ""] = description.split("\n\n");
  const found = files.split("\n");
  for (const [place, [target, file]] of [...expected].entries()) {
    if (found[place] !== file) throw new Error(`${target} in the container is not the host's`);
  }
  const isWritableAt = new Map(table.split("\n").map(readMountLine));
  if (isWritableAt.get("/") !== false) throw new Error("the container's root is not read-only");
  const missing = volumes.find(({ target }) => !isWritableAt.has(target));
  if (missing !== undefined) throw new Error(`${missing.target} was not mounted where it belongs`);
  // A read-only bind mount leaves the host's mounts beneath it writable.
  const deepestFirst = volumes.toSorted((left, right) => right.target.length - left.target.length);
  for (const [path, isWritable] of isWritableAt) {
    if (isWritable && deepestFirst.find(({ target }) => isWithin(path, target))?.isWritable === false)
      throw new Error(`the engine left ${path} writable`);
  }
}

/** Asks the host's kernel, not the container or the engine. */
export function requireMaps(pid: number, maps: IdMaps): void {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  for (const [kind, key] of [
    ["uid", "Uid"],
    ["gid", "Gid"],
  ] as const) {
    const actual = readFileSync(`/proc/${pid}/${kind}_map`, "utf8").trim().split("\n");
    const lines = actual.map((line) => line.trim().split(/\s+/).join(":")).sort();
    const isAsMapped = new RegExp(`^${key}:(\\s+${maps[kind][0].host}){4}$`, "m").test(status);
    if (!isAsMapped || lines.join() !== maps[kind].map(spell).sort().join())
      throw new Error(`the container's ${kind}_map is ${lines.join(", ")}, which is not the policy's`);
  }
}

export function spell({ inside, host, count }: IdRange): string {
  return `${inside}:${host}:${count}`;
}

function identify(path: string): string {
  const descriptor = openSync(path, O_PATH | constants.O_NOFOLLOW);
  try {
    const stats = fstatSync(descriptor, { bigint: true });
    if (stats.isSymbolicLink() || readlinkSync(`/proc/self/fd/${descriptor}`) !== path)
      throw new Error(`${path} changed while the sandbox was being built`);
    return `${stats.dev}:${stats.ino}`;
  } finally {
    closeSync(descriptor);
  }
}

function readMountLine(line: string): [path: string, isWritable: boolean] {
  const [, , , , path = "", options = ""] = line.split(" ");
  const unescaped = path.replace(/\\([0-7]{3})/g, (_, octal) =>
    String.fromCharCode(Number.parseInt(octal, 8)),
  );
  return [unescaped, !options.split(",").includes("ro")];
}
