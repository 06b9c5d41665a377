import { orNull } from "../errors.js";
import { trace } from "./trace.js";
import type { TrackedFiles } from "./tracked-files.js";

const PASSWORD_FILES: readonly string[] = ["shadow-", "gshadow", "gshadow-"];
/** A second field that is more than the marks of a locked or absent password. */
const PASSWORD: RegExp = /^[^:\n]*:[!*]*[^!*:\n]/m;
/** A longer file is not read to its end. */
const MAX_SEARCHED_CHARACTERS: number = 64 * 1024;

/**
 * What root can read without any capability, since it owns it. In most containers these hold no
 * secret, and covering them all would add a tenth to each launch.
 */
export function rootSecrets(files: TrackedFiles, etc: string = "/etc"): string[] {
  const hasPassword = (path: string): boolean => {
    const text = files.text(trace(path, files).real);
    return text.length > MAX_SEARCHED_CHARACTERS || PASSWORD.test(text);
  };
  const holds = (path: string, isSecret: (name: string) => boolean): boolean => {
    const { real, stats, blocked } = trace(path, files);
    // A folder that cannot be listed may hold one.
    return (
      blocked || (stats?.isDirectory() === true && orNull(() => files.names(real, isSecret))?.length !== 0)
    );
  };
  return [
    `${etc}/shadow`,
    ...PASSWORD_FILES.map((name) => `${etc}/${name}`).filter(hasPassword),
    ...[`${etc}/ssh`].filter((path) => holds(path, (name) => !name.startsWith("ssh_config"))),
    ...[`${etc}/ssl/private`].filter((path) => holds(path, () => true)),
  ];
}
