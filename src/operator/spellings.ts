import { existsSync, readlinkSync, realpathSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { orNull } from "../errors.js";
import { MAX_LINKS } from "../paths.js";
import { IS_WINDOWS } from "../platform.js";

/**
 * Every name that an absolute path takes as its symlinks are followed one by one: itself first, its
 * real path last. The two ends alone would miss a pinned file that became a link, if it is reached
 * through a linked folder. The file need not exist.
 */
export function spellingsOf(path: string): string[] {
  if (IS_WINDOWS) return [...new Set([path, existsSync(path) ? realpathSync.native(path) : path])];
  const spellings = new Set([path]);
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
    if (!rest.includes("..")) spellings.add(join(resolved, ...rest));
  }
  return [...spellings];
}
