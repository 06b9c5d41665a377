import { createHash } from "node:crypto";
import { ftruncateSync, read, write } from "node:fs";
import { promisify } from "node:util";
import { cloneFile } from "../spawn/linux/clone-file.js";

/** One chunk. */
const ZEROS: Buffer = Buffer.alloc(1024 * 1024);

/** The SHA-256 of a file's first `size` bytes. `onChunk` runs while each chunk is hashed. */
export async function hashStart(
  source: number,
  size: number,
  onChunk?: (chunk: Buffer, position: number) => Promise<unknown>,
): Promise<Buffer> {
  const [hash, buffer] = [createHash("sha256"), Buffer.allocUnsafe(ZEROS.length)];
  for (let done = 0, count = -1; count !== 0 && done < size; done += count) {
    count = (await promisify(read)(source, buffer, 0, Math.min(buffer.length, size - done), done)).bytesRead;
    const written = onChunk?.(buffer.subarray(0, count), done);
    hash.update(buffer.subarray(0, count));
    await written;
  }
  return hash.digest();
}

/** Gives the hash of what was written. Runs of zeros stay holes. */
export async function copyStart(source: number, target: number, size: number): Promise<Buffer> {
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
