import { createHash } from "node:crypto";
import { orNull } from "../errors.js";

/** Git's index holds about 100 bytes for each file. */
export const MAX_GIT_INDEX_BYTES: number = 256 * 1024 * 1024;

const TIMES_BYTES: number = 24;
const STAT_BYTES: number = 40;
const EXTENDED: number = 0x4000;
const NAME_LENGTH: number = 0xfff;

export interface Staged {
  /** One byte in each character. */
  readonly path: string;
  /** Where its mode lies in the index, and where its object's name and its flags do. */
  readonly modeAt: number;
  readonly objectAt: number;
  readonly flagsEnd: number;
}

/** The entries of git's index. `null`: it is none, or a split one, whose other entries lie elsewhere. */
export function readGitIndex(bytes: Buffer): Staged[] | null {
  if (bytes.toString("latin1", 0, 4) !== "DIRC") return null;
  // The file does not say whether the repository uses SHA-1 or SHA-256.
  return orNull(() => entriesOf(bytes, 20)) ?? orNull(() => entriesOf(bytes, 32));
}

/** A digest of what is staged, without the file times that any `git status` may rewrite. */
export function stagedDigest(bytes: Buffer): string | null {
  const entries = readGitIndex(bytes);
  const hash = createHash("sha256");
  for (const { path, modeAt, objectAt, flagsEnd } of entries ?? [])
    hash.update(`${bytes.readUInt32BE(modeAt)} ${bytes.toString("hex", objectAt, flagsEnd)} ${path}\0`);
  return entries && hash.digest("hex");
}

function entriesOf(bytes: Buffer, hashBytes: number): Staged[] | null {
  const [version, count] = [bytes.readUInt32BE(4), bytes.readUInt32BE(8)];
  if (version < 2 || version > 4) return null;
  const entries: Staged[] = [];
  let [at, path] = [12, ""];
  while (entries.length < count) {
    const flags = bytes.readUInt16BE(at + STAT_BYTES + hashBytes);
    const flagsEnd = at + STAT_BYTES + hashBytes + (flags & EXTENDED ? 4 : 2);
    // Version 4 gives how much to drop from the path before, and then the rest.
    const [dropped, start] = version === 4 ? readOffset(bytes, flagsEnd) : [path.length, flagsEnd];
    const end = bytes.indexOf(0, start);
    path = path.slice(0, path.length - dropped) + bytes.toString("latin1", start, end);
    if (end < 0 || path.length !== (flags & NAME_LENGTH)) return null;
    entries.push({ path, modeAt: at + TIMES_BYTES, objectAt: at + STAT_BYTES, flagsEnd });
    at = version === 4 ? end + 1 : at + ((end - at + 8) & ~7);
  }
  for (; at < bytes.length - hashBytes; at += 8 + bytes.readUInt32BE(at + 4))
    if (bytes.toString("latin1", at, at + 4) === "link") return null;
  return at === bytes.length - hashBytes ? entries : null;
}

function readOffset(bytes: Buffer, start: number): [value: number, end: number] {
  let [value, at] = [-1, start];
  do value = (value + 1) * 128 + (bytes.readUInt8(at) & 0x7f);
  while (bytes.readUInt8(at++) & 0x80);
  return [value, at];
}
