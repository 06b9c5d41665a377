import { execFileSync } from "node:child_process";
import { join } from "node:path";
import type { Scratch } from "./scratch.js";

/** Writes a `bwrap` that runs the bash text `before`, and then becomes the real one. Returns its path. */
export function wrapBubblewrap(where: Scratch, before: string): string {
  const real = execFileSync("sh", ["-c", "command -v bwrap"], { encoding: "utf8" }).trim();
  return where.write(join(where.outside, "bin/bwrap"), `#!/bin/bash\n${before}\nexec ${real} "$@"\n`, 0o755);
}
