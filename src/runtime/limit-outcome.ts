import type { Notice, Outcome } from "../machine/outcome.js";
import type { LimitName, Limits } from "../policy/types.js";
import type { Ending } from "../spawn/backend.js";

const NAMES: Readonly<Record<LimitName, string>> = {
  memory: "memory",
  processes: "processes and threads",
  cpu_time: "CPU time",
  file_size: "file size",
  open_files: "open files",
};

const KILL_CODE: number = 128 + 9;
/** With those of SIGXCPU and SIGXFSZ. */
const SIGNALLED_CODES: readonly number[] = [KILL_CODE, 152, 153];

/** The kernel's KILL for a process that ignored SIGXCPU looks like any other. */
const CPU_SUSPECTED: Notice = {
  code: "limit-suspected",
  message: "The command was killed, perhaps at its limit on CPU time.",
  remedy: "If the command needs more, raise `limits.cpu_time`.",
};

/** Says which limit ended a command, or got in its way. A time limit or a kill that came first stands. */
export function withLimit(outcome: Outcome, ending: Ending, limits: Limits, stderrTail: string): Outcome {
  const limit = ending.limit ?? (outcome.exitCode ? complainedOf(limits, stderrTail) : undefined);
  if (limit === undefined) {
    const isSuspect =
      limits.cpuSeconds !== undefined && outcome.status === "exited" && outcome.exitCode === KILL_CODE;
    return isSuspect ? { ...outcome, notices: [...outcome.notices, CPU_SUSPECTED] } : outcome;
  }
  const remedy = `If the command needs more, raise \`limits.${limit}\`.`;
  const hasEndedItself = ending.kind === "exited" && !SIGNALLED_CODES.includes(ending.code);
  if (hasEndedItself || outcome.status === "timed-out" || outcome.status === "killed") {
    const notice = {
      code: "limit-reached",
      message: `The command ran into its limit on ${NAMES[limit]}.`,
      remedy,
    };
    return { ...outcome, limit, notices: [...outcome.notices, notice] };
  }
  const message = `The command was ended at its limit on ${NAMES[limit]}.`;
  const signal = ending.kind === "killed" ? "SIGKILL" : null;
  return { ...outcome, status: "killed", signal, code: "limit-exceeded", limit, message, remedy };
}

/** These two can make a call fail and send no signal, so only the command's own words tell. */
function complainedOf({ openFiles, fileSizeBytes }: Limits, stderrTail: string): LimitName | undefined {
  if (openFiles !== undefined && /too many open files/i.test(stderrTail)) return "open_files";
  return fileSizeBytes !== undefined && /file too large|file size limit exceeded/i.test(stderrTail)
    ? "file_size"
    : undefined;
}
