import { chmodSync, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { SallyportError } from "../errors.js";
import { removeFolder } from "./remove-folder.js";

export function cacheFolder(state: string, cache: string): string {
  return join(state, "caches", cache);
}

export function openCache(state: string, cache: string): string {
  const folder = cacheFolder(state, cache);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  // An earlier command may have taken away its permissions.
  chmodSync(folder, 0o700);
  return folder;
}

export async function removeCache(
  state: string,
  cache: string,
  helpers: Parameters<typeof removeFolder>[1],
): Promise<void> {
  const folder = cacheFolder(state, cache);
  await removeFolder(folder, helpers);
  if (existsSync(folder)) throw new SallyportError("state-unusable", `${folder} could not be removed.`);
}

/** Points package managers at the caches, which a command finds at `folder`. */
export function cacheVariables(folder: string): Record<string, string> {
  return { npm_config_cache: `${folder}/npm`, PIP_CACHE_DIR: `${folder}/pip`, CARGO_HOME: `${folder}/cargo` };
}
