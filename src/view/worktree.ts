import { basename, dirname, isAbsolute, join } from "node:path";
import { isWithinAny } from "../paths.js";
import type { Draft } from "./draft.js";
import { isReserved } from "./roots.js";
import { type Trace, trace } from "./trace.js";

/**
 * If the workspace is a linked worktree, mounts the repository's git folder and returns the worktree's own
 * folder in it. A command could rewrite the `.git` file that names it, so it is fixed at first use.
 */
export function mountWorktree(draft: Draft): string | null {
  const { workspace } = draft.setting;
  const seen = draft.files.stats(workspace);
  if (seen === null) return null;
  const own = linkedFolder(draft);
  const key = `worktree:${workspace}:${seen.ino}:${seen.birthtimeMs}`;
  const anchored = draft.setting.recall(key);
  if (anchored === undefined) draft.anchors.push([key, own?.real ?? ""]);
  if (own === null || (anchored ?? own.real) !== own.real) return null;

  const common = dirname(dirname(own.real));
  const isWritable = draft.table.isWritable(workspace);
  if (isWritable) draft.writable.push(common);
  if (isWritable || !draft.table.shows(common))
    draft.table.set({ kind: isWritable ? "write" : "read", path: common });
  draft.table.link(own.links);
  draft.roots.push(common);
  return own.real;
}

/** Where a file that holds one path, after `prefix`, points. */
export function pathNamedIn({ files }: Draft, file: string, prefix: string = ""): Trace | null {
  const text = files.text(file).replace(/[\r\n]+$/, "");
  if (text.length <= prefix.length || !text.startsWith(prefix) || text.includes("\0")) return null;
  const path = text.slice(prefix.length);
  return trace(isAbsolute(path) ? path : `${dirname(file)}/${path}`, files);
}

/** The repository must point back at the workspace, from a file that no command could write. */
function linkedFolder(draft: Draft): Trace | null {
  const dotGit = join(draft.setting.workspace, ".git");
  const own = pathNamedIn(draft, dotGit, "gitdir: ");
  if (!own?.stats?.isDirectory() || isReserved(own) || basename(dirname(own.real)) !== "worktrees")
    return null;
  const common = dirname(dirname(own.real));
  if (common === "/") return null;
  const isPlantable = isWithinAny(own.real, [...draft.writable, draft.setting.workspace]);
  if (isPlantable && !isWithinAny(common, draft.writable)) return null;
  const isMutual =
    pathNamedIn(draft, join(own.real, "gitdir"))?.real === dotGit &&
    pathNamedIn(draft, join(own.real, "commondir"))?.real === common;
  return isMutual && draft.files.sight(join(common, "objects")) !== "absent" ? own : null;
}
