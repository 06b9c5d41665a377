import type { Changes } from "../machine/outcome.js";
import { isInGitFolder } from "../paths.js";
import { print } from "./output.js";

/** One line for each file, but one for all of git's own. */
export function printChanges(changes: Changes): void {
  const unkept = new Set(changes.unkept);
  const all = (["added", "modified", "deleted"] as const).map((kind) => [kind, changes[kind]] as const);
  for (const [kind, paths] of all) {
    const own = paths.filter((path) => !isInGitFolder(path));
    for (const path of own) print(`${kind.padEnd(9)}${path}${unkept.has(path) ? "  (no copy)" : ""}`);
    const inGit = paths.length - own.length;
    if (inGit > 0) print(`${kind.padEnd(9)}${inGit} of git's own files`);
  }
  if (all.every(([, paths]) => paths.length === 0)) print("No file changed.");
  if (changes.overlapping) print(`Also running, and perhaps the cause: ${changes.overlapping.join(", ")}`);
}
