import type { Invocation } from "../policy/types.js";

/** Linux takes at most 128 KiB in one argument. */
const MAX_INLINE_SCRIPT_BYTES: number = 128 * 1024 - 1;

/** What follows the executable. Longer text travels as a file, which `asFile` makes and names. */
export function programArguments(
  invocation: Invocation,
  asFile: (script: string) => string,
): readonly string[] {
  if ("argv" in invocation) return invocation.argv.slice(1);
  const { command } = invocation;
  const script =
    Buffer.byteLength(command) <= MAX_INLINE_SCRIPT_BYTES ? ["-c", "--", command] : [asFile(command)];
  return ["--noprofile", "--norc", ...script];
}
