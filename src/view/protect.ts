import { dirname, join } from "node:path";
import type { Guard, Mount } from "../machine/inputs.js";
import { isWithin, isWithinAny } from "../paths.js";
import { CODE_FOLDER, PACKAGE_FOLDER } from "../version.js";
import type { Draft } from "./draft.js";
import { Obstructed } from "./obstructed.js";
import { unreachable } from "./roots.js";
import { type Trace, touches, trace } from "./trace.js";

/** Makes a writable path read-only. Links and absent paths cannot be mounted, and are watched instead. */
function protect({ table }: Draft, { real, stats, blocked, links }: Trace, guard: Guard): void {
  if (blocked && table.isWritable(real)) throw unreachable(real);
  for (const link of links) table.watch(link.path);
  // A mount over an absent path would leave a placeholder on the host.
  if (stats === null) table.watch(real);
  else if (table.isWritable(real) || (guard === "required" && isLooselyGuarded(table.governing(real))))
    table.seal(real, guard, guard === "required" && !stats.isDirectory());
}

export function protectPolicy(draft: Draft): void {
  for (const path of draft.policyFiles) {
    const source = draft.traceOwn(path);
    requireNoLink(draft, source, "The policy file", `Name the policy by its real path, ${source.real}.`);
    if (source.stats !== null || source.blocked) protect(draft, source, "required");
  }
}

/** They tie a linked worktree's own git folder to the workspace and the repository. */
export function protectWorktree(draft: Draft, own: string): void {
  for (const name of ["commondir", "gitdir"])
    protect(draft, trace(join(own, name), draft.files), "preferred");
}

/** A new file anywhere in a `node_modules` on Node's search path could shadow a dependency. */
export function protectOwnCode(draft: Draft): void {
  if (draft.sandbox.unprotect.includes("node-modules")) return;
  const remedy =
    'Install Sallyport outside the writable folders, or add "node-modules" to `sandbox.unprotect`.';
  const fixed = [CODE_FOLDER, join(PACKAGE_FOLDER, "package.json"), process.execPath];
  const traces = [
    ...fixed.map((path) => draft.traceOwn(path)),
    ...searchedModules(draft),
    ...installedCopies(draft),
  ];
  for (const traced of traces) {
    const root = draft.writable.find((path) => isWithin(path, traced.real));
    if (root !== undefined) {
      throw new Obstructed(`${root} cannot be writable: it lies in Sallyport's own code.`, remedy);
    }
    protect(draft, traced, "required");
  }
  // After the mounts, since a link inside a read-only folder cannot be replaced.
  for (const traced of traces) requireNoLink(draft, traced, "Sallyport's own code", remedy);
}

/** Helpers run unconfined, while the sandbox is being built. */
export function requireSafeHelpers(draft: Draft, helpers: readonly string[]): void {
  const exposed = exposedHelper(draft, helpers);
  if (exposed === undefined) return;
  throw new Obstructed(
    `The sandbox is built with ${exposed}, which a command could replace.`,
    "Take its folder out of `sandbox.write`, or install it elsewhere.",
  );
}

export function exposedHelper(draft: Draft, helpers: readonly string[]): string | undefined {
  return helpers.find((helper) => touches(trace(helper, draft.stableFiles), draft.writable));
}

function isLooselyGuarded(mount: Mount | undefined): boolean {
  return mount?.kind === "read" && mount.guard === "preferred";
}

/** Each `node_modules` on Node's search path, up to the last that exists. Later ones can shadow nothing. */
function searchedModules(draft: Draft): Trace[] {
  const searched: Trace[] = [];
  for (let folder = PACKAGE_FOLDER; ; folder = dirname(folder)) {
    searched.push(draft.traceOwn(join(folder, "node_modules")));
    if (folder === "/") break;
  }
  return searched.slice(0, searched.findLastIndex(({ stats, blocked }) => stats !== null || blocked) + 1);
}

/** The copy that `npx sallyport` would start next, which need not be the one that is running. */
function installedCopies({ writable, setting, files }: Draft): Trace[] {
  return [...new Set([...writable, setting.workspace])]
    .filter((root) => isWithinAny(root, writable))
    .map((root) => trace(join(root, "node_modules"), files))
    .filter(({ real, stats }) => stats !== null && files.sight(join(real, "sallyport")) !== "absent");
}

function requireNoLink({ table }: Draft, { links }: Trace, what: string, remedy: string): void {
  const link = links.find(({ path }) => table.isWritable(dirname(path)));
  if (link === undefined) return;
  throw new Obstructed(
    `${what} is reached through ${link.path}, a link that a command could replace.`,
    remedy,
  );
}
