import { basename, dirname, join, resolve } from "node:path";
import { isWithinAny } from "../paths.js";
import { SANDBOX_ROOT } from "../spawn/layout.js";
import type { Draft } from "./draft.js";
import { topFolders, writableSubfolders } from "./repositories.js";
import { RESERVED } from "./roots.js";
import { trace } from "./trace.js";
import { pathNamedIn } from "./worktree.js";

const MAX_STAND_INS: number = 100;
/** Short enough for the path to fit beneath `ELSEWHERE`. */
const MAX_RECORD_BYTES: number = 1024;
const ELSEWHERE: string = `${SANDBOX_ROOT}/outside`;

/** It names no repository. In a valid one git would find every file deleted, and could commit that. */
const STAND_IN: string = "gitdir: /this worktree is outside the sandbox\n";

/**
 * Git takes a worktree for deleted when its `.git` file is missing, and prunes its HEAD, index and reflog.
 * So each one that exists out of view gets a stand-in for that file.
 */
export function spareOtherWorktrees(draft: Draft, repositories: readonly string[], own: string | null): void {
  const { table } = draft;
  let room = MAX_STAND_INS;
  // A writable folder may be a git folder itself.
  for (const repository of new Set([...repositories, ...topFolders(draft)])) {
    const parent = join(repository, "worktrees");
    const unseen = writableSubfolders(draft, parent).flatMap((record) => {
      const dotGit = unseenDotGit(draft, record);
      return dotGit === null ? [] : { record, dotGit };
    });
    if (unseen.length > room) {
      // Pruning then fails, and changes nothing.
      table.seal(parent, "preferred");
      if (own !== null && dirname(own) === parent) table.set({ kind: "write", path: own });
      continue;
    }
    room -= unseen.length;
    for (const { record, dotGit } of unseen) {
      // Nothing can be added to a hidden folder or a live instance's /tmp, so there git is sent to another path.
      const isFree = table.governing(dotGit) === undefined && !isWithinAny(dotGit, RESERVED);
      const path = isFree ? dotGit : ELSEWHERE + dotGit;
      table.set({ kind: "generated", path, text: STAND_IN });
      if (!isFree) table.set({ kind: "generated", path: join(record, "gitdir"), text: `${path}\n` });
    }
  }
}

/** A command can write the record, so the path in it counts only if the file there names the record in turn. */
function unseenDotGit(draft: Draft, record: string): string | null {
  const dotGit = resolve(record, draft.files.text(join(record, "gitdir"), MAX_RECORD_BYTES).trimEnd());
  if (basename(dotGit) !== ".git") return null;
  const traced = trace(dotGit, draft.files);
  if (traced.stats === null || draft.table.reaches(traced)) return null;
  const back = pathNamedIn(draft, traced.real, "gitdir: ");
  // After the repository has moved, its worktrees name the old place until they are repaired.
  const hasMoved = back?.stats === null && basename(back.real) === basename(record);
  return back?.real === record || hasMoved ? dotGit : null;
}
