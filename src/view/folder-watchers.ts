import { type FSWatcher, watch } from "node:fs";
import { isSameFile, type Sighting, sight } from "./stamp.js";

/** Beyond this many watchers, one that nobody listens to is not kept for the next entry. */
const MAX_KEPT: number = 64;

interface Shared {
  readonly folder: Sighting;
  readonly watcher: FSWatcher;
  readonly listeners: Set<Listener>;
}

/** `hasFailed`: the watcher failed, and no more calls will come. */
export type Listener = (hasFailed: boolean) => void;

const shared: Map<string, Shared> = new Map();

/** Calls `listener` after anything happens in a folder, until the returned function is called. */
export function watchFolder(path: string, listener: Listener): () => void {
  const folder = sight(path);
  const known = shared.get(path);
  const entry = known !== undefined && isSameFile(known.folder, folder) ? known : open(path, folder);
  if (known !== undefined && known !== entry && known.listeners.size === 0) known.watcher.close();
  entry.listeners.add(listener);
  return () => {
    entry.listeners.delete(listener);
    if (entry.listeners.size === 0 && (shared.get(path) !== entry || shared.size > MAX_KEPT))
      close(path, entry);
  };
}

function open(path: string, folder: Sighting): Shared {
  const entry: Shared = { folder, watcher: watch(path, { persistent: false }), listeners: new Set() };
  let isDue = false;
  // Listeners check the files afresh: a flood of events can drop the one that names the changed file.
  entry.watcher.on("change", () => {
    if (entry.listeners.size === 0) return close(path, entry);
    if (isDue) return;
    isDue = true;
    setImmediate(() => {
      isDue = false;
      for (const listener of entry.listeners) listener(false);
    });
  });
  entry.watcher.on("error", () => {
    close(path, entry);
    for (const listener of entry.listeners) listener(true);
  });
  shared.set(path, entry);
  return entry;
}

function close(path: string, entry: Shared): void {
  entry.watcher.close();
  if (shared.get(path) === entry) shared.delete(path);
}
