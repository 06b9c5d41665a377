import { deepFreeze } from "../freeze.js";
import type { Finding, View } from "../machine/inputs.js";
import { isWithinAny } from "../paths.js";
import { SYSTEM_PATH } from "../spawn/find-helper.js";
import { SANDBOX_HOME, SANDBOX_TMP } from "../spawn/layout.js";
import { systemMounts } from "../spawn/system-view.js";
import type { Draft } from "./draft.js";
import { environmentOf } from "./environment.js";
import { Lookup } from "./lookup.js";
import { obstacleFrom } from "./obstructed.js";
import { grantRoots } from "./roots.js";
import { methodsOf, type Survey } from "./survey.js";
import { takeBack } from "./take-back.js";
import { grantToolchains, hostPath } from "./toolchains.js";
import { touches, trace } from "./trace.js";
import { grantWorktree } from "./worktree.js";

/** Works out a sandbox from nothing: first all that it shows, then all that is taken back. */
export function drawSurvey(draft: Draft, helpers: readonly string[]): Survey {
  const { table } = draft;
  let view: Finding<View>;
  let toolchains: Record<string, string> = {};
  let path: SearchPath = { folders: SYSTEM_PATH, firm: [] };
  try {
    for (const mount of systemMounts()) table.set(mount);
    for (const path of [SANDBOX_TMP, SANDBOX_HOME]) table.set({ kind: "scratch", path });
    grantRoots(draft);
    const worktree = grantWorktree(draft);
    toolchains = grantToolchains(draft);
    table.prune();
    path = searchPath(draft);
    takeBack(draft, helpers, worktree);
    view = { found: table.finish() };
  } catch (error) {
    view = obstacleFrom(error);
    // Nothing will run, but the rules are still asked about the workspace's programs.
    table.set({ kind: "read", path: draft.setting.workspace });
  }

  const lookup = new Lookup(draft, path.firm);
  return deepFreeze<Survey>({
    view,
    environment: environmentOf(draft, path.folders, toolchains),
    anchors: draft.anchors,
    within: (folders) => new Lookup(draft, path.firm, folders),
    ...methodsOf(lookup),
  });
}

interface SearchPath {
  readonly folders: readonly string[];
  readonly firm: readonly string[];
}

/** A folder in a writable root stays on PATH even while absent: a command may yet create it. */
function searchPath(draft: Draft): SearchPath {
  const folders: string[] = [];
  const firm: string[] = [];
  for (const folder of hostPath(draft)) {
    const traced = trace(folder, draft.stableFiles);
    const isShown = traced.stats !== null && draft.table.reaches(traced);
    if (isShown || isWithinAny(folder, draft.writable) || SYSTEM_PATH.includes(folder)) folders.push(folder);
    if (isShown && !touches(traced, draft.writable)) firm.push(folder);
  }
  return { folders, firm };
}
