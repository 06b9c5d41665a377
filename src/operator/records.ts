import { codeOf } from "../errno.js";
import type { Policy } from "../policy/types.js";
import { createFile, replaceFile } from "../store/durable-file.js";
import {
  type Alias,
  PIN_FORMAT,
  type Pin,
  pinFile,
  readPinRecord,
  readRevision,
  revisionFile,
} from "../store/pins.js";

/** Revisions are never removed, since a replay needs them. A damaged one is restored. */
export function keepRevision(state: string, { digest, ...policy }: Policy): void {
  if (unlessCorrupt(() => readRevision(state, digest)) !== null) return;
  replaceFile(state, revisionFile(state, digest), serialise({ policy }));
}

/** Has no effect on a path that already has a record. */
export function claimPin(state: string, record: Pin | Alias): void {
  createFile(state, pinFile(state, record.path), serialise(record));
}

export function replacePin(state: string, record: Pin | Alias): void {
  // Throws rather than overwrite the record of a newer Sallyport.
  unlessCorrupt(() => readPinRecord(state, record.path));
  replaceFile(state, pinFile(state, record.path), serialise(record));
}

function serialise(record: object): string {
  return `${JSON.stringify({ format: PIN_FORMAT, ...record })}\n`;
}

export function unlessCorrupt<T>(read: () => T): T | null {
  try {
    return read();
  } catch (error) {
    if (codeOf(error) === "state-corrupt") return null;
    throw error;
  }
}
