import { accessSync, constants, fstatSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { ownCode } from "../gate/host/own-code.js";
import { firstExposed } from "../gate/host/reach.js";
import { sight } from "../gate/view/stamp.js";
import type { GuardedPath, Mount } from "../machine/inputs.js";
import { isWithin } from "../paths.js";
import { SANDBOX_ROOT } from "../spawn/layout.js";
import { checked, libc } from "../spawn/linux/libc.js";
import type { Brief } from "../spawn/remote/messages.js";

const MAX_COPIED_BYTES: number = 512 * 1024 * 1024;

/** What the broker must keep from its commands, which share its UID. All are real paths. */
export interface Premises {
  readonly socket: string;
  readonly state: string;
  readonly helpers: readonly string[];
  /** The folders and files of its own code. */
  readonly code: readonly string[];
}

/** Checks a launch again, as the UID that it will have, and adds what only the broker knows. Throws the cause. */
export function prepare(
  { brief, guarded }: { readonly brief: Brief; readonly guarded: readonly GuardedPath[] },
  runner: number,
  premises: Premises,
): { brief: Brief; isCopied: boolean } {
  const isHost = brief.mode === "host-native";
  if (isHost && brief.instance !== null) throw new Error("a command on the host has no instance");
  const mounts = isHost ? hostMounts(guarded, premises) : sandboxMounts(brief.view.mounts, premises);
  const prepared = { ...brief, view: { mounts, watched: [] } };
  if (isRunnableInPlace(runner, brief.executable.path)) return { brief: prepared, isCopied: false };

  // Reopening the descriptor would check permissions again, so its bytes are copied into the entry.
  if (fstatSync(runner).size > MAX_COPIED_BYTES)
    throw new Error(`the runner has more than ${MAX_COPIED_BYTES} bytes`);
  checked("lseek", libc().lseek(runner, 0, 0));
  const launchAs = join(isHost ? premises.state : SANDBOX_ROOT, "runner", basename(brief.executable.path));
  return { brief: { ...prepared, executable: { ...brief.executable, launchAs } }, isCopied: true };
}

export function mayAccess(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

/** In place a program finds its libraries, and a script its neighbours. */
function isRunnableInPlace(runner: number, path: string): boolean {
  if (!mayAccess(path, constants.R_OK | constants.X_OK)) return false;
  const [given, named] = [fstatSync(runner), statSync(path, { throwIfNoEntry: false })];
  return given.dev === named?.dev && given.ino === named.ino;
}

function sandboxMounts(mounts: readonly Mount[], { socket, state, helpers, code }: Premises): Mount[] {
  for (const mount of mounts) {
    if (mount.kind !== "read" && mount.kind !== "write") continue;
    const overlaps = (path: string): boolean => isWithin(path, mount.path) || isWithin(mount.path, path);
    const isWritable = (path: string): boolean =>
      mounts.findLast((other) => isWithin(path, other.path))?.kind === "write";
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
function hostMounts(guarded: readonly GuardedPath[], { socket, state, helpers }: Premises): Mount[] {
  const own = [...helpers.map((path) => ({ path, deep: false })), ...ownCode()];
  const mayWrite = (path: string): boolean => mayAccess(path, constants.W_OK);
  const uid = process.geteuid?.() ?? 0;
  const exposed = firstExposed([...guarded, ...own], { uid, ifBlocked: "safe", mayWrite });
  if (exposed !== null) throw new Error(`on the host it could write ${exposed}`);

  const isOurs = (path: string): boolean => mayWrite(path) || statSync(path).uid === uid;
  const isReachable = (path: string): boolean => sight(path) !== "blocked";
  const pinned = new Set(
    [socket, state]
      .filter(isReachable)
      .flatMap(foldersAbove)
      .filter((folder) => isOurs(dirname(folder))),
  );
  return [
    ...[...pinned].sort().map((path): Mount => ({ kind: "write", path })),
    ...(isReachable(socket) ? [{ kind: "hide", path: socket, shape: "file" } as const] : []),
    { kind: "scratch", path: state },
  ];
}

function foldersAbove(path: string): string[] {
  const folder = dirname(path);
  return folder === "/" ? [] : [...foldersAbove(folder), folder];
}
