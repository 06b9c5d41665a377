import { cappedRlimitsOf } from "./limits/rlimits.js";
import type { LaunchSpec } from "./remote/messages.js";

/** These make the C library load code. They are set last, since `setsid` and `prlimit` must run unaltered. */
const LOADER_VARIABLE: RegExp = /^(LD_|GLIBC_TUNABLES$|GCONV_PATH$|LOCPATH$|NLSPATH$)/;

/** Another UID's terminal cannot be reopened, as `echo > /dev/stderr` does. Anyone may reopen /dev/tty. */
const THROUGH_DEV_TTY: string = 'exec "$@" <>/dev/tty >&0 2>&0';

export interface CommandPrefix {
  /** The executable comes right after them. */
  readonly words: readonly [string, ...string[]];
  /** What the first of them is started with. */
  readonly environment: Readonly<Record<string, string>>;
}

/** The programs that give a command its session, its terminal and its limits, each becoming the next. */
export function commandPrefix(
  { environment, executable, pty, limits }: LaunchSpec,
  { setsid, prlimit, env, sh }: Readonly<Record<"setsid" | "prlimit" | "env" | "sh", string>>,
  isTerminalForeign: boolean = false,
): CommandPrefix {
  const variables = Object.entries(environment);
  const deferred = variables.filter(([name]) => LOADER_VARIABLE.test(name)).map((pair) => pair.join("="));
  // env would read a program's name that holds "=" as one more assignment.
  const unambiguously = executable.launchAs.includes("=") ? [sh, "-c", 'exec "$0" "$@"'] : [];
  const rlimits = cappedRlimitsOf(limits).map(({ name, soft, hard }) => `--${name}=${soft}:${hard}`);
  return {
    words: [
      setsid,
      ...(pty ? ["--ctty"] : []),
      "--",
      ...(pty && isTerminalForeign ? [sh, "-c", THROUGH_DEV_TTY, "sallyport-terminal"] : []),
      ...(rlimits.length === 0 ? [] : [prlimit, ...rlimits, "--"]),
      ...(deferred.length === 0 ? [] : [env, ...deferred, ...unambiguously]),
    ],
    environment: Object.fromEntries(variables.filter(([name]) => !LOADER_VARIABLE.test(name))),
  };
}
