import { basename, dirname, isAbsolute, join } from "node:path";
import { isWithinAny } from "../../paths.js";
import { isReserved } from "./roots.js";
import type { Site } from "./site.js";
import { type Trace, trace } from "./trace.js";

/**
 * If the workspace is a linked worktree, mounts the repository's git folder and returns the worktree's own
 * folder in it. This widens the view on the word of a file in the workspace, so it is fixed at first use.
 */
export function grantWorktree(site: Site): string | null {
  const { workspace } = site.setting;
  const seen = site.facts.sight(workspace);
  if (typeof seen === "string") return null;
  const own = linkedFolder(site);
  const key = `worktree:${workspace}:${seen.ino}:${seen.birthtimeMs}`;
  const anchored = site.setting.recall(key);
  if (anchored === undefined) site.anchors.push([key, own?.real ?? ""]);
  if (own === null || (anchored ?? own.real) !== own.real) return null;

  const common = dirname(dirname(own.real));
  const isWritable = site.table.isWritable(workspace);
  if (isWritable) site.writable.push(common);
  if (isWritable || !site.table.shows(common))
    site.table.set({ kind: isWritable ? "write" : "read", path: common });
  site.table.link(own.links);
  site.roots.push(common);
  return own.real;
}

/** Where a file that holds one path, after `prefix`, points. */
export function pointee({ facts }: Site, file: string, prefix: string = ""): Trace | null {
  const text = facts.text(file).replace(/[\r\n]+$/, "");
  if (text.length <= prefix.length || !text.startsWith(prefix) || text.includes("\0")) return null;
  const path = text.slice(prefix.length);
  return trace(isAbsolute(path) ? path : `${dirname(file)}/${path}`, facts);
}

/** The repository must name the workspace in return, from a place that no command could write. */
function linkedFolder(site: Site): Trace | null {
  const dotGit = join(site.setting.workspace, ".git");
  const own = pointee(site, dotGit, "gitdir: ");
  if (!own?.stats?.isDirectory() || isReserved(own) || basename(dirname(own.real)) !== "worktrees")
    return null;
  const common = dirname(dirname(own.real));
  if (common === "/") return null;
  if (
    isWithinAny(own.real, [...site.writable, site.setting.workspace]) &&
    !isWithinAny(common, site.writable)
  ) {
    return null;
  }
  const isMutual =
    pointee(site, join(own.real, "gitdir"))?.real === dotGit &&
    pointee(site, join(own.real, "commondir"))?.real === common;
  return isMutual && site.facts.sight(join(common, "objects")) !== "absent" ? own : null;
}
