import { join } from "node:path";
import type { Draft } from "./draft.js";
import { Obstructed } from "./obstructed.js";
import { protect } from "./protect.js";
import { MAX_MODULE_FOLDERS, type Repositories, topFolders, writableSubfolders } from "./repositories.js";
import { trace } from "./trace.js";

/** Git's configuration and hooks later run on the host. `worktree` is a linked worktree's own git folder. */
export function protectGit(
  draft: Draft,
  { folders, isCutShort }: Repositories,
  worktree: string | null,
): void {
  if (!guards(draft, "git-config") && !guards(draft, "git-hooks")) return;
  if (isCutShort) {
    throw new Obstructed(
      `The repository has more than ${MAX_MODULE_FOLDERS} submodule folders, too many to protect.`,
      'Add "git-config" and "git-hooks" to `sandbox.unprotect`.',
    );
  }
  for (const root of topFolders(draft)) {
    const dotGit = trace(join(root, ".git"), draft.files);
    if (!dotGit.stats?.isDirectory()) protect(draft, dotGit, "preferred");
    for (const link of dotGit.links) draft.table.watch(link.path);
  }
  if (worktree !== null) {
    for (const name of ["commondir", "gitdir"]) keep(draft, join(worktree, name));
    if (guards(draft, "git-config")) keep(draft, join(worktree, "config.worktree"));
  }
  for (const folder of folders) protectRepository(draft, folder);
}

function protectRepository(draft: Draft, folder: string): void {
  if (guards(draft, "git-hooks")) keep(draft, join(folder, "hooks"));
  if (guards(draft, "git-config"))
    for (const name of ["config", "config.worktree"]) keep(draft, join(folder, name));
  // A `commondir` file would make git take its hooks and configuration from elsewhere.
  draft.table.watch(join(folder, "commondir"));
  for (const other of writableSubfolders(draft, join(folder, "worktrees"))) {
    for (const name of ["commondir", "config.worktree"]) draft.table.watch(join(other, name));
  }
}

function keep(draft: Draft, path: string): void {
  protect(draft, trace(path, draft.files), "preferred");
}

function guards({ sandbox }: Draft, protection: "git-config" | "git-hooks"): boolean {
  return !sandbox.unprotect.includes(protection);
}
