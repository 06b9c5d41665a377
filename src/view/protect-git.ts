import { dirname, join } from "node:path";
import type { Draft } from "./draft.js";
import { Obstructed } from "./obstructed.js";
import { protect } from "./protect.js";
import { trace } from "./trace.js";
import { pathNamedIn } from "./worktree.js";

const MAX_MODULE_FOLDERS: number = 512;

/** Git's configuration and hooks later run on the host. `worktree` is a linked worktree's own git folder. */
export function protectGit(draft: Draft, worktree: string | null): void {
  if (!guards(draft, "git-config") && !guards(draft, "git-hooks")) return;
  const folders = new Set<string>();
  for (const root of new Set([draft.setting.workspace, ...draft.writable])) {
    const folder = gitFolderOf(draft, root);
    if (folder !== null) folders.add(folder);
  }
  if (worktree !== null) {
    folders.delete(worktree);
    folders.add(dirname(dirname(worktree)));
    for (const name of ["commondir", "gitdir"]) keep(draft, join(worktree, name));
    if (guards(draft, "git-config")) keep(draft, join(worktree, "config.worktree"));
  }
  const modules = new Set(worktree === null ? [] : [join(worktree, "modules")]);
  for (const folder of folders) {
    protectRepository(draft, folder);
    modules.add(join(folder, "modules"));
  }
  protectSubmodules(draft, modules);
}

function gitFolderOf(draft: Draft, root: string): string | null {
  const dotGit = trace(join(root, ".git"), draft.files);
  if (dotGit.stats?.isDirectory()) {
    for (const link of dotGit.links) draft.table.watch(link.path);
    return dotGit.real;
  }
  if (!draft.files.stats(root)?.isDirectory()) return null;
  protect(draft, dotGit, "preferred");
  const named = pathNamedIn(draft, dotGit.real, "gitdir: ");
  return named?.stats?.isDirectory() && draft.table.shows(named.real) ? named.real : null;
}

function protectRepository(draft: Draft, folder: string): void {
  if (guards(draft, "git-hooks")) keep(draft, join(folder, "hooks"));
  if (guards(draft, "git-config"))
    for (const name of ["config", "config.worktree"]) keep(draft, join(folder, name));
  // A `commondir` file would make git take its hooks and configuration from elsewhere.
  draft.table.watch(join(folder, "commondir"));
  for (const other of subfolders(draft, join(folder, "worktrees"))) {
    for (const name of ["commondir", "config.worktree"]) draft.table.watch(join(other, name));
  }
}

/** A submodule's name may hold slashes, and it may have submodules of its own. The set grows as it is read. */
function protectSubmodules(draft: Draft, pending: Set<string>): void {
  let count = 0;
  for (const parent of pending) {
    for (const folder of subfolders(draft, parent)) {
      if (++count > MAX_MODULE_FOLDERS) {
        throw new Obstructed(
          `The repository has more than ${MAX_MODULE_FOLDERS} submodule folders, too many to protect.`,
          'Add "git-config" and "git-hooks" to `sandbox.unprotect`.',
        );
      }
      const isRepository = ["config", "HEAD"].some(
        (name) => draft.files.stats(join(folder, name))?.isDirectory() === false,
      );
      if (isRepository) protectRepository(draft, folder);
      pending.add(isRepository ? join(folder, "modules") : folder);
    }
  }
}

function subfolders({ files, table }: Draft, parent: string): string[] {
  const isFolder = (path: string): boolean => files.stats(path)?.isDirectory() === true;
  if (!table.isWritable(parent) || !isFolder(parent)) return [];
  return files
    .names(parent)
    .map((name) => join(parent, name))
    .filter(isFolder);
}

function keep(draft: Draft, path: string): void {
  protect(draft, trace(path, draft.files), "preferred");
}

function guards({ sandbox }: Draft, protection: "git-config" | "git-hooks"): boolean {
  return !sandbox.unprotect.includes(protection);
}
