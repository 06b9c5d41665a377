import { constants, fstatSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { SANDBOX_ROOT } from "../spawn/layout.js";
import { checked, libc } from "../spawn/linux/libc.js";
import type { Brief, Errand } from "../spawn/remote/messages.js";
import { detoursTo, hostMounts, mayAccess, type Premises, sandboxMounts } from "./premises.js";

const MAX_COPIED_BYTES: number = 512 * 1024 * 1024;

/** Checks a launch again, as the UID that it will have, and adds what only the broker knows. Throws the cause. */
export function prepare(
  { brief, guarded, socket }: Errand & { type: "launch" },
  runner: number,
  premises: Premises,
): { brief: Brief; isCopied: boolean } {
  const isHost = brief.mode === "host-native";
  if (isHost && brief.instance !== null) throw new Error("a command on the host has no instance");
  if (brief.mode === "occupied-container" && brief.instance === null)
    throw new Error("an occupied entry must name its instance");
  const detours = detoursTo(premises.socket, socket);
  const mounts = isHost
    ? hostMounts(guarded, detours, premises)
    : sandboxMounts(brief.view.mounts, detours, premises);
  const prepared = { ...brief, view: { mounts, watched: [] } };
  if (isRunnableInPlace(runner, brief.executable.path)) return { brief: prepared, isCopied: false };

  // Reopening the descriptor would check permissions again, so its bytes are copied into the entry.
  if (fstatSync(runner).size > MAX_COPIED_BYTES)
    throw new Error(`the runner has more than ${MAX_COPIED_BYTES} bytes`);
  checked("lseek", libc().lseek(runner, 0, 0));
  const launchAs = join(isHost ? premises.state : SANDBOX_ROOT, "runner", basename(brief.executable.path));
  return { brief: { ...prepared, executable: { ...brief.executable, launchAs } }, isCopied: true };
}

/** In place a program finds its libraries, and a script its neighbours. */
function isRunnableInPlace(runner: number, path: string): boolean {
  if (!mayAccess(path, constants.R_OK | constants.X_OK)) return false;
  const [given, named] = [fstatSync(runner), statSync(path, { throwIfNoEntry: false })];
  return given.dev === named?.dev && given.ino === named.ino;
}
