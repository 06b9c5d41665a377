import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SallyportError } from "../../errors.js";
import type { JobRow } from "../../store/jobs.js";
import type { Store } from "../../store/store.js";
import type { Runtime } from "../runtime.js";
import { jobFolder } from "./files.js";

export const MAX_INPUT_BYTES: number = 64 * 1024;
const MAX_UNREAD: number = 64;
const POLL_MS: number = 25;

/** Call it under the lock. The keeper takes only what the row counts, so nothing reaches a job unrecorded. */
export function post({ store, secrets }: Runtime, job: JobRow, bytes: Buffer, end: boolean): void {
  const { id, workspace, owner, inputs } = job;
  if (job.stdin === 0) {
    const cause = job.outcome ? "has ended" : "was not started with its stdin open, or it was closed since";
    throw new SallyportError("invalid-request", `Job ${id} ${cause}.`);
  }
  if (existsSync(inputFile(store, id, inputs - MAX_UNREAD))) {
    throw new SallyportError("invalid-request", `Job ${id} has not read its last ${MAX_UNREAD} inputs.`);
  }
  mkdirSync(inputFolder(store, id), { recursive: true, mode: 0o700 });
  writeFileSync(inputFile(store, id, inputs), bytes, { mode: 0o600 });
  const text = store.redactor.text(bytes.toString(), secrets);
  store.journal.append({ kind: "input", id, atMs: Date.now(), workspace, owner, text, end });
  store.jobs.addInput(id, end);
}

/** What was posted, in order, until the stdin is closed or `signal` aborts. */
export async function* collect(store: Store, id: string, signal: AbortSignal): AsyncGenerator<Buffer> {
  for (let next = 0; !signal.aborted; ) {
    const job = await store.database.reading(() => store.jobs.find(id));
    for (; next < (job?.inputs ?? 0) && !signal.aborted; next++) {
      const bytes = readFileSync(inputFile(store, id, next));
      rmSync(inputFile(store, id, next));
      yield bytes;
    }
    if (!job?.stdin) return;
    await sleep(POLL_MS, undefined, { signal }).catch(() => {});
  }
}

/** Unread input is not redacted, so it goes with the job's end, whoever records that. */
export function discardInput(store: Store, id: string): void {
  rmSync(inputFolder(store, id), { recursive: true, force: true });
}

function inputFolder(store: Store, id: string): string {
  return join(jobFolder(store, id), "input");
}

function inputFile(store: Store, id: string, number: number): string {
  return join(inputFolder(store, id), String(number));
}
