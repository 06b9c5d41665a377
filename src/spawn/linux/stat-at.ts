import type { Stats } from "node:fs";
import { checked, libc, terminated } from "./libc.js";

const AT_SYMLINK_NOFOLLOW: number = 0x100;
const AT_NO_AUTOMOUNT: number = 0x800;
const STATX_BASIC_STATS_AND_BTIME: number = 0xfff;
const HIGH: number = 2 ** 32;

export type FileStats = Pick<
  Stats,
  "dev" | "ino" | "mode" | "nlink" | "uid" | "gid" | "size" | "mtimeMs" | "ctimeMs" | "birthtimeMs"
>;

/** `struct statx`, which is the same on every architecture. */
const words: Int32Array = new Int32Array(64);

/** `lstat` of a name in an open folder, with Node's own numbers. It is quicker than by path, and passes through no link. */
export function statAt(folder: number, name: string | Buffer): FileStats {
  checked(
    "statx",
    libc().statx(
      folder,
      terminated(name),
      AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
      STATX_BASIC_STATS_AND_BTIME,
      words,
    ),
  );
  const [major, minor] = [word(34), word(35)];
  return {
    dev: major * 0x100 + (minor & 0xff) + (minor >>> 8) * 0x100000,
    ino: long(8),
    mode: word(7) & 0xffff,
    nlink: word(4),
    uid: word(5),
    gid: word(6),
    size: long(10),
    mtimeMs: long(28) * 1000 + word(30) / 1e6,
    birthtimeMs: long(20) * 1000 + word(22) / 1e6,
    ctimeMs: long(24) * 1000 + word(26) / 1e6,
  };
}

function word(at: number): number {
  return (words[at] as number) >>> 0;
}

function long(at: number): number {
  return word(at) + word(at + 1) * HIGH;
}
