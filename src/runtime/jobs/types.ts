import type { Status } from "../../machine/outcome.js";

/** A background entry. It has `argv` or `command`, with credentials redacted. */
export interface Job {
  readonly id: string;
  readonly owner: string | null;
  readonly workspace: string;
  readonly argv?: readonly string[];
  readonly command?: string;
  /** It runs unconfined, under `host.unconfined`. */
  readonly waived?: true;
  readonly status: Exclude<Status, "refused">;
  readonly exitCode: number | null;
  /** Whether `send` can write to it. */
  readonly stdin: boolean;
  readonly startedAtMs: number;
  readonly endedAtMs: number | null;
}

export interface LogOptions {
  /** In bytes from the start of the job's output. Default 0. */
  readonly offset?: number | undefined;
  /** Default 64 KiB. */
  readonly maxBytes?: number | undefined;
}

/** A stretch of a job's stdout and stderr, in the order that they came. */
export interface LogPage {
  readonly text: string;
  /** Greater than was asked for if older output has been dropped. */
  readonly offset: number;
  readonly nextOffset: number;
  /** The job has ended, and nothing comes after this page. */
  readonly ended: boolean;
}

export interface FollowOptions {
  readonly offset?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** Either ends the wait, never the job. */
export interface WaitOptions {
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface SendOptions {
  /** Closes the job's stdin after this input. */
  readonly end?: boolean | undefined;
}
