import { CWD_KEEPING, type PatientRequest } from "../../gate/request.js";
import type { RunResult } from "../../runtime/types.js";
import { CAPTURED_BYTES, type Reply, replyOf, transcriptOf } from "../core/reply.js";
import type { BashCall } from "./input.js";
import { keep, MAX_CHARACTERS, type OutputScope, pageHint } from "./kept-output.js";

/** The hook and the line that it writes must ask for the same, or a grant would not cover it. */
export function requestOf(
  owner: string,
  { command, timeoutMs }: Pick<BashCall, "command" | "timeoutMs">,
): PatientRequest {
  // A background task has no time limit. It ends at any moment, and must not then move the session.
  const keeping = timeoutMs === undefined ? "unmoved" : undefined;
  return {
    owner,
    command,
    timeoutMs,
    carryCwd: true,
    [CWD_KEEPING]: keeping,
    maxOutputBytes: CAPTURED_BYTES,
  };
}

export function replyTo(scope: OutputScope, result: RunResult): Reply {
  const transcript = transcriptOf(result);
  // The command has run, so a full disk must not hide how it ended.
  const isKept = transcript.length > MAX_CHARACTERS && keep(scope, result.id, transcript);
  return replyOf(result, MAX_CHARACTERS, (offset) =>
    isKept ? pageHint(result.id, offset) : "they could not be kept",
  );
}
