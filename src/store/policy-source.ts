import { closeSync, fstatSync, readSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { codeOf } from "../errno.js";
import { messageOf } from "../errors.js";
import { decode } from "../policy/decode.js";
import { invalidPolicy } from "../policy/problems.js";
import { exposureOf } from "./exposure.js";
import { openNamed } from "./open-named.js";

const MAX_SOURCE_BYTES = 4 * 1024 * 1024;

/** The bytes of a policy file. Whatever stands at `path`, this neither blocks nor reads without bound. */
export function readPolicySource(path: string): Buffer {
  try {
    // Merely opening a device or a FIFO has effects, so look first. The flags cover a swap in between.
    if (!statSync(path).isFile()) throw new Error("it is not a regular file");
    const descriptor = openNamed(realpathSync.native(path));
    try {
      return readWhole(descriptor);
    } finally {
      closeSync(descriptor);
    }
  } catch (error) {
    const cause = codeOf(error) === "ENOENT" ? "there is no such file" : messageOf(error);
    throw invalidPolicy(path, [{ message: `cannot read the policy: ${cause}` }]);
  }
}

/** The file that `extends` names. A relative path starts beside the policy as it was named, with no link followed. */
export function readBaseline(written: string, from: string | null): { path: string; text: string } {
  const named = withHome(written);
  if (from === null && !isAbsolute(named))
    throw new Error("expected an absolute path, since an object has no folder to start from");
  const path = resolve(dirname(from ?? named), named);
  return { path, text: decode(readPolicySource(path), path) };
}

/** A policy's path, with its `~` expanded. */
export function withHome(written: string): string {
  return /^~(\/|$)/.test(written) ? join(homedir(), written.slice(1)) : written;
}

/** Throws if other users could write the file at this absolute path. */
export function refuseIfExposed(path: string): void {
  let exposure: string | null;
  try {
    exposure = exposureOf(path);
  } catch (error) {
    throw invalidPolicy(path, [{ message: `cannot tell who can write the policy: ${messageOf(error)}` }]);
  }
  if (exposure !== null)
    throw invalidPolicy(path, [{ message: `other users can write the policy: ${exposure}` }]);
}

function readWhole(descriptor: number): Buffer {
  const { size } = fstatSync(descriptor);
  if (size > MAX_SOURCE_BYTES) throw new Error(`it has ${size} bytes, and the limit is ${MAX_SOURCE_BYTES}`);
  // One byte to spare shows a file that is still growing.
  const bytes = Buffer.alloc(size + 1);
  if (readSync(descriptor, bytes, 0, bytes.length, 0) !== size)
    throw new Error("it changed while being read");
  return bytes.subarray(0, size);
}
