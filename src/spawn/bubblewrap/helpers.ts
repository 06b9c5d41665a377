import type { Finding } from "../../machine/inputs.js";
import { findHelper, SYSTEM_PATH } from "../find-helper.js";

const PACKAGES = {
  bwrap: "bubblewrap",
  setsid: "util-linux",
  nsenter: "util-linux",
  prlimit: "util-linux",
  env: "coreutils",
  rm: "coreutils",
  chmod: "coreutils",
  sh: "dash",
  bash: "bash",
} as const;

export type Helpers = Readonly<Record<keyof typeof PACKAGES, string>>;

export function findHelpers(path: readonly string[], writable: readonly string[]): Finding<Helpers> {
  const helpers: Record<string, string> = {};
  for (const [name, packageName] of Object.entries(PACKAGES)) {
    // PATH chooses among bubblewrap builds. The others are best taken from the system, which every view holds.
    const found = findHelper(name, name === "bwrap" ? path : [...SYSTEM_PATH, ...path], writable);
    if (found === null) {
      return {
        obstacle: {
          cause: `No sandbox is available: ${name} (from ${packageName}) was not found outside the writable folders.`,
          remedy: `Install ${packageName} (\`apt install ${packageName}\` or \`dnf install ${packageName}\`) and put it on PATH.`,
        },
      };
    }
    helpers[name] = found;
  }
  return { found: helpers as Helpers };
}
