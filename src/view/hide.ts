import type { Stats } from "node:fs";
import { basename, dirname, join } from "node:path";
import { orNull } from "../errors.js";
import type { HiddenShape } from "../machine/inputs.js";
import { isWithin, isWithinAny } from "../paths.js";
import { defaultStateFolder } from "../store/folder.js";
import type { Draft } from "./draft.js";
import { fits } from "./hide-pattern.js";
import { Obstructed } from "./obstructed.js";
import { rootSecrets } from "./root-secrets.js";
import { unreachable } from "./roots.js";
import { sight } from "./stamp.js";
import { type Trace, trace } from "./trace.js";

const MAX_MATCHES: number = 512;

/** Covers the state folders, root's secrets and the policy's `hide` paths. */
export function hidePaths(draft: Draft): void {
  const { table } = draft;
  for (const folder of stateFolders(draft.setting.state)) {
    const isShown = table.shows(trace(folder, draft.stableFiles).real);
    const traced = isShown ? trace(folder, draft.files) : draft.traceOwn(folder);
    const remedy = "Keep the state folder apart from the sandbox's folders.";
    hide(draft, traced, "Sallyport's state folder", remedy);
    if (traced.stats === null) table.watch(traced.real);
    for (const link of traced.links) table.watch(link.path);
  }
  if (process.geteuid?.() === 0) {
    for (const path of rootSecrets(draft.stableFiles))
      hide(draft, draft.traceOwn(path), "a system secret", "Do not run as root.");
  }

  for (const pattern of draft.sandbox.hide.map((written) => realPattern(draft, draft.expand(written)))) {
    draft.hidden.push(pattern);
    for (const path of matches(draft, pattern)) {
      const traced = trace(path, draft.files);
      // A command may have made the link. The workspace's index knows, and covers the target of any other.
      if (!traced.links.some((link) => isWithinAny(link.path, indexedFolders(draft))))
        hide(draft, traced, "a hidden path", "Take one of the two out of the policy.", true);
    }
  }
}

function indexedFolders({ setting, writable, narrowed }: Draft): string[] {
  return [setting.workspace, ...writable, ...narrowed];
}

/** The part before any wildcard is resolved, unless a command could have made a link in it. */
function realPattern(draft: Draft, written: string): string {
  const pattern = written.replace(/(?<!\*)(\/\*\*)+$/, "");
  const start = dirname(`${pattern.split("*")[0]}x`);
  const { real, links } = trace(start, draft.files);
  const isPlantable = links.some((link) => isWithinAny(link.path, indexedFolders(draft)));
  const resolved = isPlantable ? pattern : join(real, pattern.slice(start.length));
  if (!dirname(pattern).includes("*") || isWithinAny(real, [...indexedFolders(draft), draft.project ?? "\0"]))
    return resolved;
  throw new Obstructed(
    `${written} has a wildcard for folders, and starts outside the workspace and the writable folders.`,
    "Name the folders in that entry of `sandbox.hide`.",
  );
}

function hide(
  { table, roots }: Draft,
  traced: Trace,
  what: string,
  remedy: string,
  mayBeLate: boolean = false,
): void {
  const { real, stats } = traced;
  const inside = roots.find((root) => isWithin(root, real));
  if (inside !== undefined)
    throw new Obstructed(`The sandbox needs ${inside}, which lies in ${what}.`, remedy);
  requireExaminable(table, traced);
  if (stats === null) return;
  table.clear(real);
  const isLate = mayBeLate && !stats.isDirectory();
  if (table.shows(real))
    table.set({
      kind: "hide",
      path: real,
      shape: shapeOf(stats),
      guard: "required",
      ...(isLate && { isLate }),
    });
}

/** Without a read-only mount, one command can make a folder of its UID unreadable, and the next can undo that. */
function requireExaminable(table: Draft["table"], { real, blocked, steps }: Trace): void {
  if (!blocked) return;
  const closed = sight(dirname(steps.at(-1) ?? "/"));
  if (table.isWritable(real) || typeof closed === "string" || closed.uid === process.geteuid?.())
    throw unreachable(real);
}

function shapeOf(stats: Stats): HiddenShape {
  if (stats.isDirectory()) return "folder";
  // Git would take a lost execute bit for a change.
  return stats.mode & 0o100 ? "executable" : "file";
}

/** The default folder counts too: what is planted there would govern some later gate. */
export function stateFolders(state: string): string[] {
  return [state, orNull(defaultStateFolder)].filter((folder) => folder !== null);
}

/** In the workspace, its index finds the rest: those in any folder, those past the bound, and those with odd names. */
function matches(draft: Draft, pattern: string): string[] {
  if (dirname(pattern).includes("*")) return [];
  if (!pattern.includes("*")) return [pattern];
  const folder = trace(dirname(pattern), draft.files);
  requireExaminable(draft.table, folder);
  if (!folder.stats?.isDirectory()) return [];
  const all = draft.files.names(folder.real, (name) => fits(name, basename(pattern)));
  // Node cannot represent a name that is not UTF-8, so the file would seem absent and stay visible.
  const names = all.filter((name) => !name.includes("\uFFFD")).slice(0, MAX_MATCHES);
  if (names.length < all.length && !isWithinAny(folder.real, indexedFolders(draft))) {
    throw new Obstructed(
      `More than ${MAX_MATCHES} files match ${pattern}, or one whose name is not UTF-8.`,
      "Hide their folder instead.",
    );
  }
  return names.map((name) => join(dirname(pattern), name));
}
