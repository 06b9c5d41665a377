import type { Stats } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { HiddenShape } from "../../machine/inputs.js";
import { isWithin, isWithinAny } from "../../paths.js";
import { defaultStateFolder } from "../../store/folder.js";
import { Obstructed } from "./obstructed.js";
import { unreachable } from "./roots.js";
import type { Site } from "./site.js";
import { type Trace, trace } from "./trace.js";

const MAX_MATCHES: number = 512;

/** Root owns these, so it needs no capability to read them. */
const ROOT_SECRETS: readonly string[] = [
  ...["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-"],
  ...["/etc/ssh", "/etc/ssl/private"],
];

/** Covers the state folders, root's secrets and the policy's `hide` paths. */
export function hidePaths(site: Site): void {
  const { table } = site;
  for (const folder of stateFolders(site)) {
    const isShown = table.shows(trace(folder, site.slowFacts).real);
    const traced = isShown ? trace(folder, site.facts) : site.traceOwn(folder);
    hide(site, traced, "Sallyport's state folder", "Keep the state folder apart from the sandbox's folders.");
    if (traced.stats === null) table.watch(traced.real);
    for (const link of traced.links) table.watch(link.path);
  }
  if (process.geteuid?.() === 0) {
    for (const path of ROOT_SECRETS)
      hide(site, site.traceOwn(path), "a system secret", "Do not run as root.");
  }

  const linked: [path: string, Trace][] = [];
  for (const path of site.sandbox.hide.flatMap((written) => matches(site, site.expand(written)))) {
    const traced = trace(path, site.facts);
    if (restsOnLink(site, path, traced)) linked.push([path, traced]);
    else hide(site, traced, "a hidden path", "Take one of the two out of the policy.");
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

function hide({ table, roots }: Site, { real, stats, blocked }: Trace, what: string, remedy: string): void {
  const inside = roots.find((root) => isWithin(root, real));
  if (inside !== undefined)
    throw new Obstructed(`The sandbox needs ${inside}, which lies in ${what}.`, remedy);
  if (blocked && table.isWritable(real)) throw unreachable(real);
  if (stats === null) return;
  table.clear(real);
  if (table.shows(real)) table.set({ kind: "hide", path: real, shape: shapeOf(stats), guard: "required" });
}

function shapeOf(stats: Stats): HiddenShape {
  if (stats.isDirectory()) return "folder";
  // Git would take a lost execute bit for a change.
  return stats.mode & 0o100 ? "executable" : "file";
}

/** The default folder counts too: what is planted there would govern some later gate. */
function stateFolders({ setting }: Site): string[] {
  try {
    return [setting.state, defaultStateFolder()];
  } catch {
    return [setting.state];
  }
}

function restsOnLink(site: Site, path: string, { links }: Trace): boolean {
  const isLink = links.length > trace(dirname(path), site.facts).links.length;
  return isLink || links.some((link) => isWithinAny(link.path, site.writable));
}

function matches(site: Site, path: string): string[] {
  const pieces = basename(path).split("*");
  if (pieces.length === 1) return [path];
  const folder = trace(dirname(path), site.facts);
  if (folder.blocked && site.table.isWritable(folder.real)) throw unreachable(folder.real);
  if (!folder.stats?.isDirectory()) return [];
  const names = site.facts.names(folder.real, (name) => fits(name, pieces));
  if (names.length > MAX_MATCHES) {
    throw new Obstructed(`More than ${MAX_MATCHES} files match ${path}.`, "Hide their folder instead.");
  }
  // Node cannot spell such a name, so the file would seem absent and stay in view.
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
