import type { Capability } from "../../machine/capabilities.js";
import type { Limits } from "../../policy/types.js";
import type { Tree } from "../backend.js";
import { mapEnding, withCleanup } from "../tree.js";
import { Cgroups } from "./cgroup.js";
import { parentFor } from "./hierarchy.js";
import { signalledLimit } from "./rlimits.js";

const POLL_MS: number = 100;

/** Moves itself into each cgroup, and only then becomes the rest of its arguments. */
const JOIN_CGROUPS: string =
  'while [ "$1" != -- ]; do echo 0 >"$1/cgroup.procs" || exit 125; shift; done; shift; exec "$@"';

export function cgroupsLacked(): Capability[] {
  return [
    ...(parentFor("memory") ? [] : (["memory"] as const)),
    ...(parentFor("pids") ? [] : (["processes"] as const)),
  ];
}

/** Runs a tree in cgroups of its own, if the limits need any. `build` joins them by the prefix, or by their folders. */
export async function withinLimits<T extends Tree>(
  limits: Limits,
  { sh, ownProcesses }: { readonly sh: string; readonly ownProcesses: number },
  build: (cgroupPrefix: readonly string[], cgroups: readonly string[]) => T | Promise<T>,
): Promise<T> {
  if (Object.keys(limits).length === 0) return build([], []);
  const cgroups = new Cgroups();
  return withCleanup(
    () => cgroups.remove(),
    async () => {
      cgroups.impose(limits, ownProcesses);
      const tree = await build(
        cgroups.folders.size === 0
          ? []
          : [sh, "-c", JOIN_CGROUPS, "sallyport-limits", ...cgroups.folders, "--"],
        [...cgroups.folders],
      );
      // The kernel only kills one process or fails one fork, so we end the rest.
      const watch = setInterval(() => cgroups.exceeded() && tree.terminate(0), POLL_MS);
      return mapEnding(tree, (ending) => {
        clearInterval(watch);
        return { ...ending, limit: cgroups.exceeded() ?? signalledLimit(ending, limits) };
      });
    },
  );
}
