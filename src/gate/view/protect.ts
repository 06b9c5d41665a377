import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Guard, Mount } from "../../machine/inputs.js";
import { isWithin, isWithinAny } from "../../paths.js";
import { Obstructed } from "./obstructed.js";
import { unreachable } from "./roots.js";
import type { Site } from "./site.js";
import { type Trace, touches, trace } from "./trace.js";

const CODE_FOLDER: string = resolve(fileURLToPath(import.meta.url), "../../..");
const PACKAGE_FOLDER: string = dirname(CODE_FOLDER);

/** Makes a path read-only where it would be writable. What a mount cannot hold is watched instead. */
export function protect({ table }: Site, { real, stats, blocked, links }: Trace, guard: Guard): void {
  if (blocked && table.isWritable(real)) throw unreachable(real);
  for (const link of links) table.watch(link.path);
  // A mount over an absent path would leave a placeholder on the host.
  if (stats === null) table.watch(real);
  else if (table.isWritable(real) || (guard === "required" && isLooselyGuarded(table.governing(real))))
    table.seal(real, guard);
}

export function protectPolicy(site: Site): void {
  const { policySource, workspace } = site.setting;
  site.table.watch(join(workspace, "sallyport.toml"));
  if (policySource === null) return;
  const source = site.traceOwn(policySource);
  requireNoLink(site, source, "The policy file", `Name the policy by its real path, ${source.real}.`);
  protect(site, source, "required");
}

/** A new file anywhere in a `node_modules` on Node's search path could shadow a dependency. */
export function protectOwnCode(site: Site): void {
  if (site.sandbox.unprotect.includes("node-modules")) return;
  const remedy =
    'Install Sallyport outside the writable folders, or add "node-modules" to `sandbox.unprotect`.';
  const fixed = [CODE_FOLDER, join(PACKAGE_FOLDER, "package.json"), process.execPath];
  const traces = [
    ...fixed.map((path) => site.traceOwn(path)),
    ...searchedModules(site),
    ...installedCopies(site),
  ];
  for (const traced of traces) {
    const root = site.writable.find((path) => isWithin(path, traced.real));
    if (root !== undefined) {
      throw new Obstructed(`${root} cannot be writable: it lies in Sallyport's own code.`, remedy);
    }
    protect(site, traced, "required");
  }
  // Only now: a link inside one of these folders has become safe.
  for (const traced of traces) requireNoLink(site, traced, "Sallyport's own code", remedy);
}

/** Helpers run before the sandbox is closed. */
export function requireSafeHelpers(site: Site, helpers: readonly string[]): void {
  const exposed = helpers.find((helper) => touches(trace(helper, site.slowFacts), site.writable));
  if (exposed === undefined) return;
  throw new Obstructed(
    `The sandbox is built with ${exposed}, which a command could replace.`,
    "Take its folder out of `sandbox.write`, or install it elsewhere.",
  );
}

function isLooselyGuarded(mount: Mount | undefined): boolean {
  return mount?.kind === "read" && mount.guard === "preferred";
}

/** Those beyond the outermost that exists can shadow nothing. */
function searchedModules(site: Site): Trace[] {
  const searched: Trace[] = [];
  for (let folder = PACKAGE_FOLDER; ; folder = dirname(folder)) {
    searched.push(site.traceOwn(join(folder, "node_modules")));
    if (folder === "/") break;
  }
  return searched.slice(0, searched.findLastIndex(({ stats, blocked }) => stats !== null || blocked) + 1);
}

/** The copy that `npx sallyport` would start next, which need not be the one that is running. */
function installedCopies({ writable, setting, facts }: Site): Trace[] {
  return [...new Set([...writable, setting.workspace])]
    .filter((root) => isWithinAny(root, writable))
    .map((root) => trace(join(root, "node_modules"), facts))
    .filter(({ real, stats }) => stats !== null && facts.sight(join(real, "sallyport")) !== "absent");
}

function requireNoLink({ table }: Site, { links }: Trace, what: string, remedy: string): void {
  const link = links.find(({ path }) => table.isWritable(dirname(path)));
  if (link === undefined) return;
  throw new Obstructed(
    `${what} is reached through ${link.path}, a link that a command could replace.`,
    remedy,
  );
}
