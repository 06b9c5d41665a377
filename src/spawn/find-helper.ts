import { constants, realpathSync, statSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { isWithinAny } from "../paths.js";
import { mayAccess } from "./may-access.js";

export const SYSTEM_PATH: readonly string[] = ["/usr/bin", "/bin"];

/** Finds a program of our own use, never where a command could have planted one. */
export function findHelper(
  name: string,
  folders: readonly string[],
  writable: readonly string[],
): string | null {
  for (const folder of folders) {
    // npx puts such folders first, those of the workspace's parents too.
    if (!isAbsolute(folder) || folder.includes("/node_modules/")) continue;
    const candidate = join(folder, name);
    if (!mayAccess(candidate, constants.X_OK) || !statSync(candidate, { throwIfNoEntry: false })?.isFile())
      continue;
    const realFolder = realpathSync.native(folder);
    if ([folder, realFolder, realpathSync.native(candidate)].some((path) => isWithinAny(path, writable)))
      continue;
    // The name is kept, since busybox and its kind act on it.
    return join(realFolder, name);
  }
  return null;
}

export function systemHelper(name: string): string {
  const path = findHelper(name, SYSTEM_PATH, []);
  if (path === null) throw new Error(`${name} was not found in ${SYSTEM_PATH.join(" or ")}`);
  return path;
}
