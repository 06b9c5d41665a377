import type { LimitName } from "../policy/types.js";

/** Only a background job is ever `running`. */
export type Status = "running" | "exited" | "refused" | "timed-out" | "killed" | "failed" | "uncertain";

export type FailureCode =
  | "program-not-found"
  | "launch-failed"
  | "timed-out"
  | "killed"
  | "stopped"
  | "limit-exceeded"
  | "protection-lost"
  | "sandbox-lost"
  | "broker-connection"
  | "abandoned";

export interface Notice {
  readonly code: string;
  /** Safe to show the agent. */
  readonly message: string;
  /** For the operator alone. */
  readonly remedy: string;
}

export interface Outcome {
  readonly status: Exclude<Status, "refused" | "running">;
  readonly exitCode: number | null;
  readonly signal: "SIGTERM" | "SIGKILL" | null;
  readonly notices: readonly Notice[];
  readonly waived?: true;
  readonly limit?: LimitName;
  readonly refusedHosts?: readonly string[];
  readonly code?: FailureCode;
  readonly message?: string;
  readonly remedy?: string;
}
