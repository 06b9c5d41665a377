import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isWithin } from "../../paths.js";
import { cacheVariables, openCache } from "../caches.js";
import { SANDBOX_HOME, SANDBOX_ROOT, SANDBOX_TMP } from "../layout.js";
import type { LaunchSpec } from "../remote/messages.js";
import type { Confinement } from "./confine.js";
import { grantsFor } from "./grants.js";
import type { Grant } from "./ruleset.js";

export interface EntryFolder {
  readonly abi: number;
  readonly state: string;
  /** The entry's own folder. Whoever runs the entry removes it. */
  readonly folder: string;
}

/** Nothing can be mounted, so the home, /tmp and the generated files are made in `folder`, and the spec is pointed there. */
export function makeEntryFolder(
  spec: LaunchSpec,
  { abi, state, folder }: EntryFolder,
): { spec: LaunchSpec; confinement: Confinement } {
  const moved = (path: string): string => (isWithin(path, SANDBOX_ROOT) ? join(folder, path) : path);
  const [home, tmp] = [moved(SANDBOX_HOME), join(folder, SANDBOX_TMP)];
  for (const made of [home, tmp]) mkdirSync(made, { recursive: true, mode: 0o700 });
  for (const mount of spec.view.mounts.filter(({ path }) => isWithin(path, SANDBOX_ROOT))) {
    mkdirSync(dirname(moved(mount.path)), { recursive: true });
    if (mount.kind === "link") symlinkSync(moved(mount.target), moved(mount.path));
    if (mount.kind !== "generated") continue;
    // Git's configuration names its neighbours, in quotes.
    const quoted = JSON.stringify(moved(SANDBOX_ROOT)).slice(0, -1);
    writeFileSync(
      moved(mount.path),
      mount.text.replaceAll(`"${SANDBOX_ROOT}/`, () => `${quoted}/`),
    );
  }

  const cache = spec.cache === null ? null : openCache(state, spec.cache);
  const given = Object.entries(spec.environment).map(([name, value]) => [name, moved(value)]);
  const environment = { TMPDIR: tmp, ...(cache && cacheVariables(cache)), ...Object.fromEntries(given) };
  const own = [home, tmp, ...(cache === null ? [] : [cache])].map((on): Grant => ({ on, access: "write" }));
  const isTmpOurs = spec.view.mounts.some(({ kind, path }) => kind === "scratch" && path === SANDBOX_TMP);
  return {
    spec: { ...spec, environment, cwd: spec.cwd === SANDBOX_TMP && isTmpOurs ? tmp : moved(spec.cwd) },
    confinement: { abi, grants: [...grantsFor(spec.view.mounts), { on: folder, access: "read" }, ...own] },
  };
}
