import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Store } from "../../store/store.js";
import type { Captured } from "../settle.js";
import { readLog } from "./log.js";

/** `id` must come from a row. */
export function jobFolder(store: Store, id: string): string {
  return join(store.folder, "jobs", id);
}

export function keepCaptured(folder: string, captured: Captured): void {
  const file = join(folder, "captured.json");
  writeFileSync(`${file}.draft`, JSON.stringify(captured), { mode: 0o600 });
  renameSync(`${file}.draft`, file);
}

/** A keeper that was killed leaves none, and then only the log has the output. */
export function readCaptured(folder: string): Captured {
  try {
    return JSON.parse(readFileSync(join(folder, "captured.json"), "utf8"));
  } catch {
    return { stdout: "", stderr: "", truncated: readLog(folder, 0, 1).bytes.length > 0 };
  }
}

/** Call it under the lock. The folder goes first, so that none is left without its row. */
export function expireJobs(store: Store): void {
  for (const id of store.jobs.expired()) {
    rmSync(jobFolder(store, id), { recursive: true, force: true });
    store.jobs.remove(id);
  }
}
