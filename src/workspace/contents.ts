import { createHash } from "node:crypto";
import {
  closeSync,
  fdatasync,
  fsync,
  ftruncateSync,
  mkdirSync,
  openSync,
  read,
  readFileSync,
  renameSync,
  rmSync,
  write,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { SallyportError } from "../errors.js";
import { IS_WINDOWS } from "../platform.js";
import { cloneFile } from "../spawn/linux/clone-file.js";
import type { RootDatabase } from "./database.js";

/** Up to this size, bytes lie in the database. Larger ones get a file each, which can be a clone. */
export const SMALL_BYTES: number = 1024 * 1024;
export const LARGE_FOLDER: string = "large";

const ZEROS: Buffer = Buffer.alloc(SMALL_BYTES);

interface Row {
  readonly hash: Buffer;
  readonly size: number;
  readonly bytes: Buffer | null;
}

/** Copies of files, each stored once. They are never hard links, which a command could overwrite. */
export class Contents {
  /** What this process has added. */
  addedBytes: number = 0;
  readonly #database: RootDatabase;
  readonly #large: string;

  constructor(database: RootDatabase) {
    this.#database = database;
    this.#large = join(database.folder, LARGE_FOLDER);
  }

  /** `null`: they are new, and larger than `room`. */
  keepBytes(bytes: Buffer, room: number): number | null {
    const hash = createHash("sha256").update(bytes).digest();
    return this.#idOf(hash) ?? (bytes.length > room ? null : this.#add({ hash, size: bytes.length, bytes }));
  }

  /** Keeps the first `size` bytes of a file. `null`: `isTrue` found that the copy is not of one moment. */
  async keepFile(
    source: number,
    size: number,
    isTrue: (hash: Buffer) => Promise<boolean>,
  ): Promise<number | null> {
    mkdirSync(this.#large, { recursive: true, mode: 0o700 });
    const draft = join(this.#large, "draft");
    rmSync(draft, { force: true });
    const copy = openSync(draft, "wx+", 0o600);
    let flushed: Promise<unknown> = Promise.resolve();
    try {
      const hash = await copyStart(source, copy, size);
      if (!(await isTrue(hash))) return null;
      const known = this.#idOf(hash);
      if (known !== undefined) return known;
      const id = this.#add({ hash, size, bytes: null });
      renameSync(draft, this.#fileOf(id));
      flushed = Promise.all([promisify(fdatasync)(copy), this.#flushFolder()]);
      this.#database.beforeCommit.push(flushed);
      return id;
    } finally {
      void flushed.catch(() => {}).then(() => closeSync(copy));
      rmSync(draft, { force: true });
    }
  }

  read(id: number): Buffer {
    const { hash, bytes } = this.#row(id);
    const whole = bytes ?? readFileSync(this.#fileOf(id));
    this.#requireIntact(hash, createHash("sha256").update(whole).digest());
    return whole;
  }

  async copyTo(id: number, target: number): Promise<void> {
    const { hash, size } = this.#row(id);
    if (size <= SMALL_BYTES) return writeFileSync(target, this.read(id));
    const source = openSync(this.#fileOf(id), "r");
    try {
      this.#requireIntact(hash, await copyStart(source, target, size));
    } finally {
      closeSync(source);
    }
  }

  #idOf(hash: Buffer): number | undefined {
    return this.#database.get<{ id: number }>("SELECT id FROM contents WHERE hash = ?", hash)?.id;
  }

  #add({ hash, size, bytes }: Row): number {
    const added = this.#database.run("INSERT INTO contents VALUES (NULL, ?, ?, ?)", hash, size, bytes);
    this.addedBytes += size;
    return Number(added.lastInsertRowid);
  }

  #row(id: number): Row {
    const row = this.#database.get<Row>("SELECT hash, size, bytes FROM contents WHERE id = ?", id);
    if (row === undefined) throw this.#damaged();
    return row;
  }

  #fileOf(id: number): string {
    return join(this.#large, String(id));
  }

  #requireIntact(expected: Buffer, found: Buffer): void {
    if (!expected.equals(found)) throw this.#damaged();
  }

  #damaged(): SallyportError {
    return new SallyportError("state-corrupt", `A copy of a file in ${this.#database.folder} is damaged.`);
  }

  async #flushFolder(): Promise<void> {
    if (IS_WINDOWS) return;
    const folder = openSync(this.#large, "r");
    await promisify(fsync)(folder).finally(() => closeSync(folder));
  }
}

/** The SHA-256 of a file's first `size` bytes. `onChunk` runs while each chunk is hashed. */
export async function hashStart(
  source: number,
  size: number,
  onChunk?: (chunk: Buffer, position: number) => Promise<unknown>,
): Promise<Buffer> {
  const [hash, buffer] = [createHash("sha256"), Buffer.allocUnsafe(SMALL_BYTES)];
  for (let done = 0, count = -1; count !== 0 && done < size; done += count) {
    count = (await promisify(read)(source, buffer, 0, Math.min(buffer.length, size - done), done)).bytesRead;
    const written = onChunk?.(buffer.subarray(0, count), done);
    hash.update(buffer.subarray(0, count));
    await written;
  }
  return hash.digest();
}

/** Gives the hash of what was written. Runs of zeros stay holes. */
async function copyStart(source: number, target: number, size: number): Promise<Buffer> {
  const isClone = cloneFile(source, target);
  ftruncateSync(target, size);
  if (isClone) return hashStart(target, size);
  return hashStart(source, size, async (chunk, position) => {
    if (chunk.equals(ZEROS)) return;
    for (let done = 0; done < chunk.length; )
      done += (await promisify(write)(target, chunk, done, chunk.length - done, position + done))
        .bytesWritten;
  });
}
