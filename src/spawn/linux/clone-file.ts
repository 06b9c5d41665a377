import { libc } from "./libc.js";

const FICLONE: number = 0x40049409;

/** Makes `target` share the blocks of `source` until either is written. False where the file system cannot. */
export function cloneFile(source: number, target: number): boolean {
  return process.platform === "linux" && libc().ioctl(target, FICLONE, BigInt(source)) === 0;
}
