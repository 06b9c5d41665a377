import { constants, fstatSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { SANDBOX_ROOT } from "../spawn/layout.js";
import { checked, libc } from "../spawn/linux/libc.js";
import { mayAccess } from "../spawn/may-access.js";
import type { BrokerRequest, LaunchSpec } from "../spawn/remote/messages.js";
import { detoursTo, hostMounts, type OwnPaths, sandboxMounts } from "./own-paths.js";

const MAX_COPIED_BYTES: number = 512 * 1024 * 1024;

/** Checks a launch again, as the UID that it will have, and adds what only the broker knows. Throws the cause. */
export function prepare(
  { spec, guarded, socket }: BrokerRequest & { type: "launch" },
  runner: number,
  ownPaths: OwnPaths,
): { spec: LaunchSpec; isCopied: boolean } {
  const isHost = spec.mode === "host-native";
  if (isHost && spec.instance !== null) throw new Error("a command on the host has no instance");
  if (spec.mode === "occupied-container" && spec.instance === null)
    throw new Error("an occupied entry must name its instance");
  const detours = detoursTo(ownPaths.socket, socket);
  const mounts = isHost
    ? hostMounts(guarded, detours, ownPaths)
    : sandboxMounts(spec.view.mounts, detours, ownPaths);
  const prepared = { ...spec, view: { mounts, watched: [] } };
  if (isRunnableInPlace(runner, spec.executable.path)) return { spec: prepared, isCopied: false };

  // Reopening the descriptor would check permissions again, so its bytes are copied into the entry.
  if (fstatSync(runner).size > MAX_COPIED_BYTES)
    throw new Error(`the runner has more than ${MAX_COPIED_BYTES} bytes`);
  checked("lseek", libc().lseek(runner, 0, 0));
  const launchAs = join(isHost ? ownPaths.state : SANDBOX_ROOT, "runner", basename(spec.executable.path));
  return { spec: { ...prepared, executable: { ...spec.executable, launchAs } }, isCopied: true };
}

/** In place a program finds its libraries, and a script its neighbours. */
function isRunnableInPlace(runner: number, path: string): boolean {
  if (!mayAccess(path, constants.R_OK | constants.X_OK)) return false;
  const [given, named] = [fstatSync(runner), statSync(path, { throwIfNoEntry: false })];
  return given.dev === named?.dev && given.ino === named.ino;
}
