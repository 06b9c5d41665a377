import { isWithin } from "../paths.js";
import type { Draft } from "./draft.js";
import { Obstructed } from "./obstructed.js";

/**
 * Loading compared the paths as text. A link can still lead a narrower path out of the baseline's folders,
 * so the real ones are compared here. Both drafts have their folders mounted.
 */
export function requireWithinBaseline(own: Draft, baseline: Draft): void {
  const opened = [...own.writable, ...baseline.roots].find(
    (path) => own.table.isWritable(path) && !baseline.table.isWritable(path),
  );
  const shown = own.roots.find((path) => !baseline.table.shows(path));
  if (opened === undefined && shown === undefined) return;
  const [path, verb] = opened === undefined ? [shown, "read"] : [opened, "write"];
  throw new Obstructed(
    `The policy would let commands ${verb} ${path}, and its baseline does not.`,
    "Remove the link that leads there, or name the paths in `sandbox.read` and `sandbox.write` as the baseline does.",
  );
}

/**
 * A folder that is only read has no masks, and `.git/hooks` is known as such only from the folder above.
 * One that the policy leaves out counts too: a toolchain may show a part of it, and `hide` may start in it.
 */
export function narrowedFolders(own: Draft, baseline: Draft): string[] {
  return baseline.writable.filter(
    (folder) => !isWithin(folder, own.setting.workspace) && !own.table.isWritable(folder),
  );
}
