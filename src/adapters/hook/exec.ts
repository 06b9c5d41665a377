import { codeOf } from "../../errno.js";
import type { Gate, Request } from "../../gate/types.js";
import type { RunResult } from "../../runtime/types.js";
import { type Reply, replyOf, transcriptOf } from "../core/reply.js";
import type { BashCall } from "./input.js";
import { keep, MAX_CHARACTERS, pageHint, type Shelf } from "./kept-output.js";

const CAPTURED_BYTES: number = 4 * 1024 * 1024;

/** The hook and the line that it writes must ask for the same, or a grant would not cover it. */
export function requestOf(
  owner: string,
  { command, timeoutMs }: Pick<BashCall, "command" | "timeoutMs">,
): Request {
  return { owner, command, timeoutMs, carryCwd: true, maxOutputBytes: CAPTURED_BYTES };
}

/** An answer that someone gave first stands, and an id that was used up grants nothing. */
export async function passOnApproval(gate: Gate, id: string): Promise<void> {
  try {
    await gate.approve(id);
  } catch (error) {
    if (codeOf(error) !== "not-found") throw error;
  }
}

export function replyTo(shelf: Shelf, result: RunResult): Reply {
  const transcript = transcriptOf(result);
  // The command has run, so a full disk must not hide how it ended.
  const isKept = transcript.length > MAX_CHARACTERS && keep(shelf, result.id, transcript);
  return replyOf(result, MAX_CHARACTERS, (offset) =>
    isKept ? pageHint(result.id, offset) : "they could not be kept",
  );
}
