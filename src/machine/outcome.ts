import type { LimitName } from "../policy/types.js";

/** Only a background job is ever `running`. */
export type Status = "running" | "exited" | "refused" | "timed-out" | "killed" | "failed" | "uncertain";

export type FailureCode =
  | "program-not-found"
  | "launch-failed"
  | "checkpoint-failed"
  | "undo-failed"
  | "file-not-found"
  | "not-a-file"
  | "not-a-folder"
  | "file-exists"
  | "file-read-only"
  | "file-changed"
  | "file-not-text"
  | "file-too-large"
  | "text-absent"
  | "text-ambiguous"
  | "file-failed"
  | "held"
  | "timed-out"
  | "killed"
  | "stopped"
  | "limit-exceeded"
  | "protection-lost"
  | "sandbox-lost"
  | "broker-connection"
  | "connection-lost"
  | "abandoned";

export interface Notice {
  readonly code: string;
  /** Safe to show the agent. */
  readonly message: string;
  /** For the operator alone. */
  readonly remedy: string;
}

/** Paths are relative to the workspace. A folder's ends with a slash, and is listed only if none of its files is. */
export interface Changes {
  readonly added: readonly string[];
  readonly modified: readonly string[];
  readonly deleted: readonly string[];
  /** Those among them of which there is no copy from before, or from after. Absent if there are none. */
  readonly unkept?: readonly string[];
  /** The ids of other entries that ran while some of these changes were made, and may have made them. */
  readonly overlapping?: readonly string[];
}

/** What an entry exchanged with one `host:port`. */
export interface Traffic {
  readonly destination: string;
  readonly connections: number;
  readonly sentBytes: number;
  readonly receivedBytes: number;
  /** For each credential's name, the number of requests that carried its value. */
  readonly credentials: Readonly<Record<string, number>>;
}

export interface Outcome {
  readonly status: Exclude<Status, "refused" | "running">;
  readonly exitCode: number | null;
  readonly signal: "SIGTERM" | "SIGKILL" | null;
  readonly notices: readonly Notice[];
  readonly waived?: true;
  readonly limit?: LimitName;
  readonly refusedHosts?: readonly string[];
  readonly traffic?: readonly Traffic[];
  readonly changes?: Changes;
  readonly held?: readonly string[];
  readonly code?: FailureCode;
  readonly message?: string;
  readonly remedy?: string;
}
