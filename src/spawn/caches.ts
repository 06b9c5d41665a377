import { existsSync } from "node:fs";
import { join } from "node:path";
import { SallyportError } from "../errors.js";
import { makeFolder, type Removers, removeFolder } from "./folders.js";

export function cacheFolder(state: string, cache: string): string {
  return join(state, "caches", cache);
}

export function openCache(state: string, cache: string, mode: number = 0o700): string {
  return makeFolder(cacheFolder(state, cache), mode);
}

export async function removeCache(state: string, cache: string, helpers: Removers): Promise<void> {
  const folder = cacheFolder(state, cache);
  await removeFolder(folder, helpers);
  if (existsSync(folder)) throw new SallyportError("state-unusable", `${folder} could not be removed.`);
}

/** Points package managers at the caches, which a command finds at `folder`. */
export function cacheVariables(folder: string): Record<string, string> {
  return { npm_config_cache: `${folder}/npm`, PIP_CACHE_DIR: `${folder}/pip`, CARGO_HOME: `${folder}/cargo` };
}
