import { constants, statSync } from "node:fs";
import { dirname } from "node:path";
import type { GuardedPath, Mount } from "../machine/inputs.js";
import { isWithin, STICKY } from "../paths.js";
import { mayAccess } from "../spawn/may-access.js";
import { ownCode } from "../view/host/own-code.js";
import { firstExposed } from "../view/host/reach.js";
import { sight } from "../view/stamp.js";
import { GLANCE, trace } from "../view/trace.js";

const CGROUPS: string = "/sys/fs/cgroup";

/** What the broker must keep from its commands, which share its UID. All are real paths. */
export interface OwnPaths {
  readonly socket: string;
  readonly state: string;
  readonly helpers: readonly string[];
  /** The folders and files of its own code. */
  readonly code: readonly string[];
}

/** The links and folders on the client's way to the socket, off its real path. Whoever replaces one can pose as the broker. */
export function detoursTo(socket: string, named: string): string[] {
  return named === socket ? [] : trace(named, GLANCE).steps.filter((step) => !isWithin(socket, step));
}

export function sandboxMounts(
  mounts: readonly Mount[],
  detours: readonly string[],
  { socket, state, helpers, code }: OwnPaths,
): Mount[] {
  const isWritable = (path: string): boolean =>
    mounts.findLast((other) => isWithin(path, other.path))?.kind === "write";
  refuseDetour(detours.find((step) => isWritable(dirname(step))));
  for (const mount of mounts) {
    if (mount.kind !== "read" && mount.kind !== "write") continue;
    const overlaps = (path: string): boolean => isWithin(path, mount.path) || isWithin(mount.path, path);
    const exposed = overlaps(state)
      ? state
      : mount.kind === "write" &&
        [socket, ...helpers, ...code].find(
          (path) => overlaps(path) && (isWritable(path) || isWithin(mount.path, path)),
        );
    if (exposed) throw new Error(`its view would expose the broker's own ${exposed}`);
  }
  // The operator's toolchains may lie where this UID cannot go. To the command they are absent either way.
  return mounts.filter(
    (mount) => mount.kind !== "read" || mount.guard !== undefined || sight(mount.path) !== "blocked",
  );
}

/** The host as it is, less the socket and the instances. A folder above them that could be renamed is pinned. */
export function hostMounts(
  guarded: readonly GuardedPath[],
  detours: readonly string[],
  { socket, state, helpers }: OwnPaths,
): Mount[] {
  const own = [...helpers.map((path) => ({ path, deep: false })), ...ownCode()];
  const mayWrite = (path: string): boolean => mayAccess(path, constants.W_OK);
  const uid = process.geteuid?.() ?? 0;
  const exposed = firstExposed([...guarded, ...own], { uid, ifBlocked: "safe", mayWrite });
  if (exposed !== null) throw new Error(`on the host it could write ${exposed}`);

  const isReachable = (path: string): boolean => sight(path) !== "blocked";
  const isOwned = (path: string): boolean => statSync(path).uid === uid;
  const isMovable = (path: string): boolean =>
    isReachable(path) && (mayWrite(dirname(path)) || isOwned(dirname(path)));
  const isStuck = (path: string): boolean => {
    const [folder, entry] = [statSync(dirname(path)), sight(path)];
    return (
      (folder.mode & STICKY) !== 0 && folder.uid !== uid && typeof entry !== "string" && entry.uid !== uid
    );
  };
  refuseDetour(detours.find((step) => isMovable(step) && !isStuck(step)));
  // What cannot be reached cannot be covered. An earlier command may have shut a folder for this one to reopen.
  for (const path of [socket, state].filter((path) => !isReachable(path))) {
    const shut = foldersAbove(path).findLast(isReachable) ?? "/";
    if (isOwned(shut)) throw new Error(`on the host it could reopen ${shut}, and reach ${path}`);
  }
  const pinned = new Set([socket, state].flatMap(foldersAbove).filter(isMovable));
  return [
    // Where cgroups are ours to divide, a command could lift its own limits, or end another's.
    ...(sight(CGROUPS) === "absent" ? [] : [{ kind: "read", path: CGROUPS } as const]),
    ...[...pinned].sort().map((path): Mount => ({ kind: "write", path })),
    ...(isReachable(socket) ? [{ kind: "hide", path: socket, shape: "file" } as const] : []),
    { kind: "scratch", path: state },
  ];
}

function refuseDetour(step: string | undefined): void {
  if (step !== undefined) throw new Error(`it could replace ${step}, which leads to the broker's socket`);
}

function foldersAbove(path: string): string[] {
  const folder = dirname(path);
  return folder === "/" ? [] : [...foldersAbove(folder), folder];
}
