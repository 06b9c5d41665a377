import { join } from "node:path";
import { deepFreeze } from "../freeze.js";
import type { Finding, View } from "../machine/inputs.js";
import { isWithinAny } from "../paths.js";
import { SYSTEM_PATH } from "../spawn/find-helper.js";
import { SANDBOX_HOME, SANDBOX_TMP } from "../spawn/layout.js";
import { systemMounts } from "../spawn/system-view.js";
import { narrowedFolders, requireWithinBaseline } from "./baseline.js";
import { hideCredentialFiles, pinCredentialFiles } from "./credentials.js";
import { Draft } from "./draft.js";
import { environmentOf } from "./environment.js";
import { grantsOf } from "./grants.js";
import { hidePaths } from "./hide.js";
import { generateHome, linkShownFolders } from "./home.js";
import { Lookup } from "./lookup.js";
import { noteObeyed } from "./obeyed.js";
import { obstacleFrom } from "./obstructed.js";
import { spareOtherWorktrees } from "./other-worktrees.js";
import { mountProject } from "./project.js";
import { protectOwnCode, protectPolicy, protectWorktree, requireSafeHelpers } from "./protect.js";
import { mountPythons } from "./pythons.js";
import { findRepositories } from "./repositories.js";
import { mountRoots } from "./roots.js";
import { generateSshConfig } from "./ssh-config.js";
import { type Survey, surveyOf } from "./survey.js";
import { hostPath, mountToolchains } from "./toolchains.js";
import { touches, trace } from "./trace.js";
import { readUserGit } from "./user-git.js";
import { mountWorktree } from "./worktree.js";

/** Works out a sandbox from nothing: first all that it mounts, then all that it hides or protects. */
export function drawSurvey(draft: Draft, helpers: readonly string[]): Survey {
  let toolchains: Record<string, string> = {};
  let path: SearchPath = { folders: SYSTEM_PATH, immutable: [] };
  const view = viewOf(draft, () => {
    for (const mount of systemMounts()) draft.table.set(mount);
    const worktree = mountFolders(draft);
    toolchains = mountToolchains(draft);
    mountPythons(draft);
    draft.table.prune();
    path = searchPath(draft);
    restrictView(draft, helpers, worktree);
    generateSshConfig(draft);
    toolchains = { ...toolchains, ...linkShownFolders(draft) };
  });
  const environment = environmentOf(draft, path.folders, toolchains);
  return deepFreeze(
    surveyOf(draft, view, environment, (folders) => new Lookup(draft, path.immutable, folders)),
  );
}

/** The view that `build` leaves in the draft, or the obstacle that it threw. */
export function viewOf(draft: Draft, build: () => void): Finding<View> {
  const { table, setting } = draft;
  try {
    build();
    const { project, obeyed, hidden, added, narrowed, dotenvKeys } = draft;
    const optional = {
      ...(project !== null && { project }),
      ...(added.length > 0 && { added }),
      ...(narrowed.length > 0 && { narrowed }),
      ...(obeyed.length > 0 && { obeyed }),
      ...(hidden.length > 0 && { hidden }),
      ...(dotenvKeys.length > 0 && { dotenvKeys }),
    };
    return { found: { ...table.finish(), ...optional } };
  } catch (error) {
    // Nothing will run, but the rules are still asked about the workspace's programs.
    table.set({ kind: "read", path: setting.workspace });
    return obstacleFrom(error);
  }
}

/** What every sandbox mounts. Returns a linked worktree's own git folder. */
export function mountFolders(draft: Draft): string | null {
  for (const path of [SANDBOX_TMP, SANDBOX_HOME]) draft.table.set({ kind: "scratch", path });
  const grants = grantsOf(draft);
  mountRoots(draft, grants);
  const worktree = mountWorktree(draft, grants);
  const own = mountProject(draft, grants) ?? worktree;
  if (draft.baseline !== null) {
    const baseline = new Draft(draft.setting, draft.baseline);
    mountFolders(baseline);
    requireWithinBaseline(draft, baseline);
    draft.narrowed.push(...narrowedFolders(draft, baseline));
  }
  return own;
}

/** What every sandbox hides or keeps read-only, apart from the covers that the workspace's files need. Call it once all else is mounted. */
export function restrictView(draft: Draft, helpers: readonly string[], worktree: string | null): void {
  requireSafeHelpers(draft, helpers);
  hideCredentialFiles(draft);
  hidePaths(draft);
  protectOwnCode(draft);
  protectPolicy(draft);
  if (worktree !== null) protectWorktree(draft, worktree);
  const repositories = findRepositories(draft, worktree);
  spareOtherWorktrees(draft, repositories, worktree);
  const user = readUserGit(draft, worktree ?? draft.checkout?.own ?? join(draft.setting.workspace, ".git"));
  generateHome(draft, user, repositories);
  noteObeyed(draft, user);
  pinCredentialFiles(draft);
}

interface SearchPath {
  readonly folders: readonly string[];
  /** Those to which no command can add a program. */
  readonly immutable: readonly string[];
}

/** A folder in a writable root stays on PATH even while absent: a command may yet create it. */
function searchPath(draft: Draft): SearchPath {
  const folders: string[] = [];
  const immutable: string[] = [];
  for (const folder of hostPath(draft)) {
    const traced = trace(folder, draft.stableFiles);
    const isShown = traced.stats !== null && draft.table.reaches(traced);
    if (isShown || isWithinAny(folder, draft.writable) || SYSTEM_PATH.includes(folder)) folders.push(folder);
    if (isShown && !touches(traced, draft.writable)) immutable.push(folder);
  }
  return { folders, immutable };
}
