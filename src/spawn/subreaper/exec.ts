import { writeFileSync, writeSync } from "node:fs";
import { constants } from "node:os";
import type { Limits } from "../../policy/types.js";
import { type Confinement, confineThread } from "../landlock/confine.js";
import { cappedRlimitsOf } from "../limits/rlimits.js";
import { checked, libc } from "../linux/libc.js";

/** Where the exec helper finds what it is given, and what it writes to `fault` just before it becomes the command. */
export const EXEC_HELPER = { execSpec: 0, fault: 3, streams: [4, 5, 6], script: 7, mark: "\0" } as const;

const TIOCSCTTY: number = 0x540e;
const [F_SETFD, FD_CLOEXEC] = [2, 1];
const PR_SET_PDEATHSIG: number = 1;
const SIG_SETMASK: number = 2;

export interface ExecSpec {
  readonly argv: readonly string[];
  readonly program: string;
  readonly environment: Readonly<Record<string, string>>;
  readonly cwd: string;
  readonly hasTerminal: boolean;
  readonly hasScript: boolean;
  readonly limits: Limits;
  readonly cgroups: readonly string[];
  readonly confinement: Confinement | null;
}

/** It only returns by throwing. The exec ends Node's other threads, which are not confined. */
export function becomeCommand({
  argv,
  program,
  environment,
  cwd,
  hasTerminal,
  hasScript,
  limits,
  cgroups,
  confinement,
}: ExecSpec): void {
  for (const folder of cgroups) writeFileSync(`${folder}/cgroup.procs`, "0");
  process.chdir(cwd);
  for (const [place, stream] of EXEC_HELPER.streams.entries()) checked("dup2", libc().dup2(stream, place));
  for (const descriptor of [EXEC_HELPER.fault, ...EXEC_HELPER.streams])
    checked("fcntl", libc().fcntl(descriptor, F_SETFD, FD_CLOEXEC));
  if (hasScript) checked("fcntl", libc().fcntl(EXEC_HELPER.script, F_SETFD, 0));
  if (hasTerminal) checked("taking the terminal", libc().ioctl(0, TIOCSCTTY, null));
  if (confinement !== null) {
    confineThread({
      ...confinement,
      grants: [...confinement.grants, ...(hasTerminal ? [{ on: 0, access: "device" } as const] : [])],
    });
  }
  checked("prctl", libc().prctl(PR_SET_PDEATHSIG, constants.signals.SIGKILL, 0, 0, 0));
  // Node ignores these two, and a command would inherit that.
  for (const signal of [constants.signals.SIGPIPE, constants.signals.SIGXFSZ]) libc().signal(signal, null);
  checked("sigprocmask", libc().sigprocmask(SIG_SETMASK, Buffer.alloc(128), null));
  for (const { resource, soft, hard } of cappedRlimitsOf(limits))
    checked("setrlimit", libc().setrlimit(resource, BigUint64Array.from([soft, hard], BigInt)));
  const variables = Object.entries(environment).map((pair) => pair.join("="));
  writeSync(EXEC_HELPER.fault, EXEC_HELPER.mark);
  checked(`running ${program}`, libc().execvpe(program, [...argv, null], [...variables, null]));
}
