import { closeSync, openSync, readdirSync, readSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../../errno.js";

const SEGMENT_BYTES: number = 4 * 1024 * 1024;
const SEGMENTS_KEPT: number = 4;
export const MAX_LOG_BYTES: number = SEGMENTS_KEPT * SEGMENT_BYTES;
const SEGMENT_NAME: RegExp = /^log\.(\d+)$/;

/** Both outputs of a job, in the order that they came. It is kept in files named by their first byte's offset. */
export class LogWriter {
  /** What stopped the log, if anything did. The job runs on. */
  failure: unknown = null;
  readonly #folder: string;
  #descriptor: number | null = null;
  #offset: number = 0;

  constructor(folder: string) {
    this.#folder = folder;
  }

  write(chunk: Buffer): void {
    if (this.failure !== null) return;
    try {
      for (let done = 0; done < chunk.length; ) {
        this.#descriptor ??= this.#openSegment();
        const room = SEGMENT_BYTES - (this.#offset % SEGMENT_BYTES);
        const written = writeSync(this.#descriptor, chunk, done, Math.min(room, chunk.length - done));
        done += written;
        this.#offset += written;
        if (written === room) this.close();
      }
    } catch (error) {
      this.failure = error;
    }
  }

  close(): void {
    if (this.#descriptor !== null) closeSync(this.#descriptor);
    this.#descriptor = null;
  }

  #openSegment(): number {
    rmSync(join(this.#folder, `log.${this.#offset - SEGMENTS_KEPT * SEGMENT_BYTES}`), { force: true });
    return openSync(join(this.#folder, `log.${this.#offset}`), "wx", 0o600);
  }
}

/** Up to `maxBytes` from `wanted` on, or from the oldest byte that is still kept. */
export function readLog(folder: string, wanted: number, maxBytes: number): { offset: number; bytes: Buffer } {
  const offset = Math.max(wanted, oldestKept(folder));
  const bytes = Buffer.allocUnsafe(maxBytes);
  let length = 0;
  while (length < maxBytes) {
    const read = readSegment(folder, offset + length, bytes.subarray(length));
    if (read === 0) break;
    length += read;
  }
  // The writer may have dropped the segment meanwhile.
  if (length === 0 && oldestKept(folder) > offset) return readLog(folder, offset, maxBytes);
  return { offset, bytes: bytes.subarray(0, length) };
}

function oldestKept(folder: string): number {
  const starts = unlessAbsent(() => readdirSync(folder), []).flatMap(
    (name) => SEGMENT_NAME.exec(name)?.[1] ?? [],
  );
  return starts.length === 0 ? 0 : Math.min(...starts.map(Number));
}

function readSegment(folder: string, offset: number, into: Buffer): number {
  const position = offset % SEGMENT_BYTES;
  return unlessAbsent(() => {
    const descriptor = openSync(join(folder, `log.${offset - position}`), "r");
    try {
      return readSync(descriptor, into, 0, into.length, position);
    } finally {
      closeSync(descriptor);
    }
  }, 0);
}

function unlessAbsent<Value>(read: () => Value, otherwise: Value): Value {
  try {
    return read();
  } catch (error) {
    if (codeOf(error) === "ENOENT") return otherwise;
    throw error;
  }
}
