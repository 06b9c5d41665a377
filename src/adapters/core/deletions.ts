import type { Changes } from "../../machine/outcome.js";
import { isInGitFolder } from "../../paths.js";
import { someOf } from "../../printable.js";

/** Git deletes its own files in ordinary work, but never this one. */
const GIT_HEAD: RegExp = /(^|\/)\.git\/HEAD$/;

/** One line for the model, or none. It must not hint at undo, which is the operator's. */
export function deletionsIn(changes: Changes | undefined): string[] {
  if (changes === undefined) return [];
  const { added, deleted, overlapping } = changes;
  const repositories = deleted
    .filter((path) => GIT_HEAD.test(path))
    .map((path) => `the git repository ${path.replace(/HEAD$/, "")}`);
  const names = [...repositories, ...deleted.filter((path) => !isInGitFolder(path))];
  if (names.length === 0) return [];
  // A move is seen as a deletion and an addition.
  const mayBeMoved = added.some((path) => !isInGitFolder(path) || GIT_HEAD.test(path));
  const doubt = overlapping ? ", perhaps by another command that ran meanwhile" : "";
  return [`Deleted${mayBeMoved ? " or moved" : ""}${doubt}: ${someOf(names)}.`];
}
