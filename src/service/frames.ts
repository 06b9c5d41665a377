import type { ErrorCode } from "../errors.js";
import type { GateEvents } from "../gate/events.js";
import type { LogGap, RunResult } from "../runtime/types.js";

export interface Fault {
  readonly code: ErrorCode;
  readonly message: string;
}

/** One line of a stream. */
export type Frame =
  | {
      readonly type: "started";
      readonly id: string;
      readonly stdin: boolean;
      readonly job?: RunResult | undefined;
    }
  | { readonly type: "stdout" | "stderr"; readonly base64: string }
  | { readonly type: "result"; readonly result: RunResult }
  | { readonly type: "gap"; readonly gap: LogGap }
  | { readonly type: "end" | "listening" }
  | { readonly type: "event"; readonly name: keyof GateEvents; readonly event: object }
  | { readonly type: "error"; readonly error: Fault };

export const EVENT_NAMES: readonly (keyof GateEvents)[] = [
  "decision",
  "outcome",
  "job-ended",
  "held",
  "host-asked",
  "checkpoint",
];
