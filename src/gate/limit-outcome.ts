import type { LimitName, Limits } from "../policy/types.js";
import type { Ending } from "../spawn/backend.js";
import type { Outcome } from "../store/records.js";

const NAMES: Readonly<Record<LimitName, string>> = {
  memory: "memory",
  processes: "processes and threads",
  cpu_time: "CPU time",
  file_size: "file size",
  open_files: "open files",
};

/** 128 + SIGKILL, SIGXCPU and SIGXFSZ. */
const SIGNALLED_CODES: readonly number[] = [137, 152, 153];

/** Says which limit ended a command, or got in its way. A time limit or a kill that came first stands. */
export function withLimit(outcome: Outcome, ending: Ending, limits: Limits, stderrTail: string): Outcome {
  const limit = ending.limit ?? (outcome.exitCode ? complainedOf(limits, stderrTail) : undefined);
  if (limit === undefined) return outcome;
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
