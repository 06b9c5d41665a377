import { existsSync, readlinkSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { orNull } from "../errors.js";
import { MAX_LINKS } from "../paths.js";
import { IS_WINDOWS } from "../platform.js";

interface Turn {
  readonly step: string;
  /** The whole path, as it reads after this step. */
  readonly spelling: string | null;
}

/**
 * Every name that an absolute path takes as its symlinks are followed one by one: itself first, its
 * real path last. The two ends alone would miss a pinned file that became a link, if it is reached
 * through a linked folder. The file need not exist.
 */
export function spellingsOf(path: string): string[] {
  if (IS_WINDOWS) return [...new Set([path, existsSync(path) ? realpathSync.native(path) : path])];
  return [...new Set([path, ...walk(path).flatMap(({ spelling }) => spelling ?? [])])];
}

/** Every folder, link and file that is met on the way along an absolute path. */
export function stepsOf(path: string): string[] {
  if (!IS_WINDOWS) return [...new Set(walk(path).map(({ step }) => step))];
  const upFrom = (each: string): string[] =>
    each === dirname(each) ? [each] : [...upFrom(dirname(each)), each];
  return spellingsOf(path).flatMap(upFrom);
}

function walk(path: string): Turn[] {
  const turns: Turn[] = [];
  const rest = path.split("/");
  let resolved = "/";
  for (let links = 0; rest.length > 0 && links <= MAX_LINKS; ) {
    const next = join(resolved, rest.shift() ?? "");
    const target = orNull(() => readlinkSync(next));
    if (target === null) {
      resolved = next;
    } else {
      links++;
      if (isAbsolute(target)) resolved = "/";
      rest.unshift(...target.split("/"));
    }
    // Where ".." leads depends on the links before it.
    turns.push({ step: next, spelling: rest.includes("..") ? null : join(resolved, ...rest) });
  }
  return turns;
}
