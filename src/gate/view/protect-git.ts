import { dirname, join } from "node:path";
import { Obstructed } from "./obstructed.js";
import { protect } from "./protect.js";
import type { Site } from "./site.js";
import { trace } from "./trace.js";
import { pointee } from "./worktree.js";

const MAX_MODULE_FOLDERS: number = 512;

/** Git's configuration and hooks later run on the host. `worktree` is a linked worktree's own git folder. */
export function protectGit(site: Site, worktree: string | null): void {
  if (!guards(site, "git-config") && !guards(site, "git-hooks")) return;
  const folders = new Set<string>();
  for (const root of new Set([site.setting.workspace, ...site.writable])) {
    const folder = gitFolderOf(site, root);
    if (folder !== null) folders.add(folder);
  }
  if (worktree !== null) {
    folders.delete(worktree);
    folders.add(dirname(dirname(worktree)));
    for (const name of ["commondir", "gitdir"]) keep(site, join(worktree, name));
    if (guards(site, "git-config")) keep(site, join(worktree, "config.worktree"));
  }
  const modules = new Set(worktree === null ? [] : [join(worktree, "modules")]);
  for (const folder of folders) {
    protectRepository(site, folder);
    modules.add(join(folder, "modules"));
  }
  protectSubmodules(site, modules);
}

function gitFolderOf(site: Site, root: string): string | null {
  const dotGit = trace(join(root, ".git"), site.facts);
  if (dotGit.stats?.isDirectory()) {
    for (const link of dotGit.links) site.table.watch(link.path);
    return dotGit.real;
  }
  const seen = site.facts.sight(root);
  if (typeof seen === "string" || !seen.isDirectory()) return null;
  protect(site, dotGit, "preferred");
  const named = pointee(site, dotGit.real, "gitdir: ");
  return named?.stats?.isDirectory() && site.table.shows(named.real) ? named.real : null;
}

function protectRepository(site: Site, folder: string): void {
  if (guards(site, "git-hooks")) keep(site, join(folder, "hooks"));
  if (guards(site, "git-config"))
    for (const name of ["config", "config.worktree"]) keep(site, join(folder, name));
  // This file would send git elsewhere for both.
  site.table.watch(join(folder, "commondir"));
  for (const other of subfolders(site, join(folder, "worktrees"))) {
    for (const name of ["commondir", "config.worktree"]) site.table.watch(join(other, name));
  }
}

/** A submodule's name may hold slashes, and it may have submodules of its own. The set grows as it is read. */
function protectSubmodules(site: Site, pending: Set<string>): void {
  let count = 0;
  for (const parent of pending) {
    for (const folder of subfolders(site, parent)) {
      if (++count > MAX_MODULE_FOLDERS) {
        throw new Obstructed(
          `The repository has more than ${MAX_MODULE_FOLDERS} submodule folders, too many to protect.`,
          'Add "git-config" and "git-hooks" to `sandbox.unprotect`.',
        );
      }
      const isRepository = ["config", "HEAD"].some((name) => isFile(site, join(folder, name)));
      if (isRepository) protectRepository(site, folder);
      pending.add(isRepository ? join(folder, "modules") : folder);
    }
  }
}

function subfolders({ facts, table }: Site, parent: string): string[] {
  const isFolder = (path: string): boolean => {
    const seen = facts.sight(path);
    return typeof seen !== "string" && seen.isDirectory();
  };
  if (!table.isWritable(parent) || !isFolder(parent)) return [];
  return facts
    .names(parent)
    .map((name) => join(parent, name))
    .filter(isFolder);
}

function isFile({ facts }: Site, path: string): boolean {
  const seen = facts.sight(path);
  return typeof seen !== "string" && !seen.isDirectory();
}

function keep(site: Site, path: string): void {
  protect(site, trace(path, site.facts), "preferred");
}

function guards({ sandbox }: Site, protection: "git-config" | "git-hooks"): boolean {
  return !sandbox.unprotect.includes(protection);
}
