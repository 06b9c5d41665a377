import type { Stats } from "node:fs";
import { basename, dirname, join } from "node:path";
import { orNull } from "../errors.js";
import type { HiddenShape } from "../machine/inputs.js";
import { isWithin, isWithinAny } from "../paths.js";
import { defaultStateFolder } from "../store/folder.js";
import type { Draft } from "./draft.js";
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

  const linked: [path: string, Trace][] = [];
  for (const path of draft.sandbox.hide.flatMap((written) => matches(draft, draft.expand(written)))) {
    const traced = trace(path, draft.files);
    if (restsOnLink(draft, path, traced)) linked.push([path, traced]);
    else hide(draft, traced, "a hidden path", "Take one of the two out of the policy.");
  }
  // A link cannot be mounted over. A command could remove it, and the next entry would see its target.
  for (const [path, { real, stats, blocked }] of linked) {
    if ((stats === null && !blocked) || !table.shows(real)) continue;
    throw new Obstructed(
      `${path} cannot be hidden, because it is reached through a symbolic link.`,
      `Add its target ${real} to \`sandbox.hide\`, or remove the link.`,
    );
  }
}

function hide({ table, roots }: Draft, traced: Trace, what: string, remedy: string): void {
  const { real, stats } = traced;
  const inside = roots.find((root) => isWithin(root, real));
  if (inside !== undefined)
    throw new Obstructed(`The sandbox needs ${inside}, which lies in ${what}.`, remedy);
  requireExaminable(table, traced);
  if (stats === null) return;
  table.clear(real);
  if (table.shows(real)) table.set({ kind: "hide", path: real, shape: shapeOf(stats), guard: "required" });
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

function restsOnLink(draft: Draft, path: string, { links }: Trace): boolean {
  const isLink = links.length > trace(dirname(path), draft.files).links.length;
  return isLink || links.some((link) => isWithinAny(link.path, draft.writable));
}

function matches(draft: Draft, path: string): string[] {
  const pieces = basename(path).split("*");
  if (pieces.length === 1) return [path];
  const folder = trace(dirname(path), draft.files);
  requireExaminable(draft.table, folder);
  if (!folder.stats?.isDirectory()) return [];
  const names = draft.files.names(folder.real, (name) => fits(name, pieces));
  if (names.length > MAX_MATCHES) {
    throw new Obstructed(`More than ${MAX_MATCHES} files match ${path}.`, "Hide their folder instead.");
  }
  // Node cannot represent such a name, so the file would seem absent and stay visible.
  if (names.some((name) => name.includes("\uFFFD"))) {
    throw new Obstructed(`A file that matches ${path} has a name that is not UTF-8.`, "Rename the file.");
  }
  return names.map((name) => join(dirname(path), name));
}

/** Whether `name` is the pieces in order, with anything between them. */
function fits(name: string, [first = "", ...rest]: readonly string[]): boolean {
  const last = rest.pop() ?? "";
  let position = first.length;
  for (const piece of rest) {
    position = name.indexOf(piece, position);
    if (position < 0) return false;
    position += piece.length;
  }
  return name.startsWith(first) && name.endsWith(last) && position <= name.length - last.length;
}
