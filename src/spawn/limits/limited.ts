import type { Capability } from "../../machine/capabilities.js";
import type { Limits } from "../../policy/types.js";
import type { Ending, Tree } from "../backend.js";
import { readOrEmpty } from "../linux/processes.js";
import { delegateTo, withCleanup } from "../tree.js";
import { Cgroups } from "./cgroup.js";
import { parentFor } from "./hierarchy.js";
import { signalledLimit } from "./signalled.js";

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

/** What goes before a command to give each of its processes the limits. */
export function rlimitWords({ cpuSeconds, fileSizeBytes, openFiles }: Limits, prlimit: string): string[] {
  const options = [
    // SIGXCPU comes first, and names the cause.
    ...(cpuSeconds === undefined ? [] : [`--cpu=${cpuSeconds}:${cpuSeconds + 1}`]),
    ...(fileSizeBytes === undefined ? [] : [`--fsize=${fileSizeBytes}`]),
    ...(openFiles === undefined ? [] : [`--nofile=${Math.min(openFiles, mostOpenFiles())}`]),
  ];
  // Both signals would leave a core file in the workspace.
  return options.length === 0 ? [] : [prlimit, ...options, "--core=0", "--"];
}

/** Runs a tree in cgroups of its own, if the limits need any. `start` puts the words that it is given before its own. */
export async function withinLimits(
  limits: Limits,
  { sh, ownProcesses }: { readonly sh: string; readonly ownProcesses: number },
  start: (cgroupPrefix: readonly string[], cgroups: readonly string[]) => Tree | Promise<Tree>,
): Promise<Tree> {
  if (Object.keys(limits).length === 0) return start([], []);
  const cgroups = new Cgroups();
  return withCleanup(
    () => cgroups.remove(),
    async () => {
      cgroups.impose(limits, ownProcesses);
      const tree = await start(
        cgroups.folders.size === 0
          ? []
          : [sh, "-c", JOIN_CGROUPS, "sallyport-limits", ...cgroups.folders, "--"],
        [...cgroups.folders],
      );
      // The kernel kills one process, or fails one fork. The rest would limp on.
      const watch = setInterval(() => cgroups.exceeded() && tree.terminate(0), POLL_MS);
      const ended = tree.ended.then((ending): Ending => {
        clearInterval(watch);
        const limit = cgroups.exceeded() ?? signalledLimit(ending, limits);
        return limit === undefined ? ending : { ...ending, limit };
      });
      return { ...delegateTo(tree), ended };
    },
  );
}

/** A command cannot be given more than we have. */
function mostOpenFiles(): number {
  return Number(
    /^Max open files +\S+ +(\d+)/m.exec(readOrEmpty("/proc/self/limits"))?.[1] ?? Number.POSITIVE_INFINITY,
  );
}
