import { pacer } from "../pace.js";
import { isUnseen, meansTheSame, type NetChange, type RootChanges, shownPath } from "./changes.js";
import { IndexReader } from "./file-index.js";
import { childOf, parentOf } from "./names.js";
import type { Tables } from "./tables.js";
import { isFolder, isLeftOut, kindOf, type Version } from "./version.js";

const OWNER_BITS: number = 0o700;
/** Where git keeps objects. The first group is its git folder. */
const GIT_OBJECT: RegExp = /^(.*)\/(?:lfs\/)?objects\/(?:[0-9a-f]{2}|pack|info)(?:\/|$)/s;

export interface Step {
  readonly path: string;
  readonly from: Version | null;
  readonly to: Version | null;
}

export interface UndoPlan {
  /** Parents come before what lies in them. */
  readonly steps: readonly Step[];
  /** What has changed since. With any, nothing is to be done. */
  readonly conflicts: readonly string[];
  /** What the entry changed and the undo leaves as it is. */
  readonly left: { readonly policy: string[]; readonly unkept: string[]; readonly shared: string[] };
  /** The entries to which `left.shared` is left. */
  readonly sharedWith: readonly string[];
}

export interface UndoSetting {
  isPolicy(path: string): boolean;
  /** What was unreadable until this undo gave its mode back, so that nothing is known of how the entry left it. */
  readonly reopened: ReadonlySet<string>;
}

/** Works out, from an index that is up to date, how to take an entry's changes back. It changes nothing. */
export async function planUndo(
  tables: Tables,
  { scope, changes }: RootChanges,
  { isPolicy, reopened }: UndoSetting,
): Promise<UndoPlan> {
  const [index, pace] = [new IndexReader(tables.index), pacer()];
  const steps = new Map<string, Step>();
  const conflicts = new Set<string>();
  const left: UndoPlan["left"] = { policy: [], unkept: [], shared: [] };
  const [stays, sharedWith] = [new Set<string>(), new Set<string>()];
  const conflict = (path: string): void => void conflicts.add(shownPath(scope, path, index.find(path)));
  const isReopened = (path: string): boolean =>
    reopened.size > 0 && path !== "" && (reopened.has(path) || isReopened(parentOf(path)));

  for (const change of changes) {
    await pace();
    const { path, before, after, during } = change;
    const now = index.find(path);
    if (meansTheSame(tables, path, now, before) || isObjectOfKeptRepository(change, steps, index)) continue;
    // Removing what has no copy could not be undone, and it may be another file's only copy, moved here.
    const isUnkept = isLeftOut(before) || (before === null && isLeftOut(now));
    const reason = isPolicy(path) ? "policy" : during ? "shared" : isUnkept ? "unkept" : null;
    if (reason !== null) {
      stays.add(path);
      if (!isUnseen(before) && !isUnseen(now)) left[reason].push(shownPath(scope, path, before ?? after));
      if (during) sharedWith.add(during);
    } else if (isAsLeft(change, now) || meansTheSame(tables, path, now, after) || isReopened(path)) {
      steps.set(path, { path, from: now, to: before });
    } else conflict(path);
  }

  for (const { path, from, to } of [...steps.values()].reverse()) {
    const parent = parentOf(path);
    const above = steps.has(parent) ? (steps.get(parent)?.to ?? null) : index.find(parent);
    if (to !== null && parent !== "" && !isFolder(above)) conflict(parent);
    if (!isFolder(from) || isFolder(to)) continue;
    for (const [name, version] of index.files(path)) {
      const child = childOf(path, name);
      if (steps.has(child)) continue;
      if (!stays.has(child) && !isLeftOut(version)) conflict(child);
      else if (to === null && steps.delete(path)) stays.add(path);
    }
  }
  return { steps: [...steps.values()], conflicts: [...conflicts].sort(), left, sharedWith: [...sharedWith] };
}

/** The ways to differ from how the entry left it in which nothing can be lost. A killed undo leaves the first two. */
function isAsLeft({ before, after }: NetChange, now: Version | null): boolean {
  if (now === null) return isLeftOut(after) || (after !== null && isFolder(before) !== isFolder(after));
  if (!isFolder(now) || isLeftOut(now)) return false;
  if (kindOf(before) !== kindOf(after)) return isFolder(before) || isFolder(after);
  return (now.mode | OWNER_BITS) === ((after?.mode ?? 0) | OWNER_BITS);
}

/** A later commit may rest on an object that this entry added. One that nothing uses, git removes itself. */
function isObjectOfKeptRepository(
  { path, before }: NetChange,
  steps: Map<string, Step>,
  index: IndexReader,
): boolean {
  const gitFolder = before === null ? GIT_OBJECT.exec(path)?.[1] : undefined;
  if (gitFolder === undefined) return false;
  const head = childOf(gitFolder, "HEAD");
  return (steps.has(head) ? steps.get(head)?.to : index.find(head)) !== null;
}
