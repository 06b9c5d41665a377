import { chmodSync, constants, fchmodSync, lstatSync, realpathSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../../errno.js";
import { F_SETFL } from "./constants.js";
import { Descriptors } from "./descriptors.js";
import { checked, libc } from "./libc.js";
import { bind, connect, listeningPathOf, openSocket } from "./unix-socket.js";

const BACKLOG: number = 1024;
const LOCK_EXCLUSIVE_OR_FAIL: number = 2 | 4;
const LOCKED_WITHIN_MS: number = 2000;
const LOCK_PAUSE_MS: number = 20;
const FIRST_ACTIVATED: number = 3;

export interface Listener {
  readonly descriptor: number;
  /** A real path. */
  readonly path: string;
  close(): void;
  /** For a listener whose descriptor has been handed to a server, which closes it. */
  unlink(): void;
}

/** The socket that systemd passed, or `null` if it passed none. */
export function activatedListener(): Listener | null {
  const { LISTEN_PID, LISTEN_FDS } = process.env;
  if (LISTEN_PID !== String(process.pid)) return null;
  const path = LISTEN_FDS === "1" ? listeningPathOf(FIRST_ACTIVATED) : null;
  if (path === null)
    throw new Error("socket activation must pass one listening Unix stream socket with a path");
  checked("fcntl", libc().fcntl(FIRST_ACTIVATED, F_SETFL, constants.O_NONBLOCK));
  return {
    descriptor: FIRST_ACTIVATED,
    path: realSocketPath(path),
    close: () => void libc().close(FIRST_ACTIVATED),
    unlink: () => {},
  };
}

/** Replaces a stale socket, and nothing else. */
export async function listenAt(named: string, mode: number): Promise<Listener> {
  const path = realSocketPath(named);
  const opened = new Descriptors();
  try {
    // Two servers that start together must not each take the other's socket for a stale one.
    await lockFolder(dirname(path), opened);
    removeIfStale(path, opened);
    const descriptor = opened.hold(openSocket());
    // The file is born with this mode less the umask, so it is never more open than it ends up.
    fchmodSync(descriptor, mode);
    bind(descriptor, path);
    chmodSync(path, mode);
    checked("listen", libc().listen(descriptor, BACKLOG));
    const { ino } = lstatSync(path);
    const unlink = (): void => {
      if (lstatSync(path, { throwIfNoEntry: false })?.ino === ino) rmSync(path);
    };
    const close = (): void => {
      unlink();
      libc().close(descriptor);
    };
    return { descriptor: opened.take(descriptor), path, close, unlink };
  } finally {
    opened.close();
  }
}

export function realSocketPath(path: string): string {
  return join(realpathSync.native(dirname(path)), basename(path));
}

/** Anyone who can read the folder can hold its lock, so the wait is bounded. */
async function lockFolder(folder: string, opened: Descriptors): Promise<void> {
  const descriptor = opened.open(folder, constants.O_RDONLY);
  const deadlineMs = performance.now() + LOCKED_WITHIN_MS;
  while (libc().flock(descriptor, LOCK_EXCLUSIVE_OR_FAIL) < 0) {
    if (performance.now() > deadlineMs)
      throw new Error(`${folder} could not be locked: another process may hold it`);
    await sleep(LOCK_PAUSE_MS);
  }
}

function removeIfStale(path: string, opened: Descriptors): void {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats === undefined) return;
  if (!stats.isSocket()) throw new Error(`${path} exists and is not a socket`);
  if (isLive(path, opened)) throw new Error(`another process is listening at ${path}`);
  rmSync(path);
}

function isLive(path: string, opened: Descriptors): boolean {
  try {
    connect(opened.hold(openSocket()), path);
    return true;
  } catch (error) {
    if (codeOf(error) !== "ECONNREFUSED" && codeOf(error) !== "EAGAIN") throw error;
    return codeOf(error) === "EAGAIN";
  }
}
