import type { Readable } from "node:stream";
import type { Diagnosis } from "../doctor/types.js";
import type { Mode } from "../machine/classify.js";
import type { TerminalSize } from "../machine/inputs.js";
import type { RefusalCode } from "../machine/refusal.js";
import type { Decision, MatchedRule, Part, Target } from "../policy/types.js";
import type { GcOptions, GcResult } from "../runtime/expiry/sweep.js";
import type {
  ChangesOptions,
  ChangesResult,
  FollowOptions,
  Handle,
  HeldChange,
  Job,
  LogOptions,
  LogPage,
  OwnerStatus,
  RunResult,
  SendOptions,
  StopResult,
  UndoOptions,
  UndoResult,
  WaitOptions,
} from "../runtime/types.js";
import type { Approval } from "../store/approvals.js";
import type { StandingGrant } from "../store/grants.js";
import type { GateEvents } from "./events.js";
import type { FileRequest, Files } from "./file-types.js";

/** Give either `argv` or `command`. */
export interface Request {
  readonly argv?: readonly string[] | undefined;
  /** Bash text. */
  readonly command?: string | undefined;
  /** Whom the command runs for. Without one, it gets a one-off owner. */
  readonly owner?: string | undefined;
  readonly target?: Target | undefined;
  /** Relative to the workspace. */
  readonly cwd?: string | undefined;
  /** With no `cwd`, start where the owner's last such `command` ended. If that folder is gone or unknown, it is refused. */
  readonly carryCwd?: boolean | undefined;
  /** Start with what the owner's earlier such commands exported. It is judged as `env` is. */
  readonly carryEnv?: boolean | undefined;
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
  /** With `start`, `true` opens the handle's `stdin`. For a job, it allows `send`. */
  readonly stdin?: string | Uint8Array | Readable | true | undefined;
  /** Counted from the launch. It can shorten the policy's limit, never extend it. */
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
  /** Queue behind the owner's running command. */
  readonly wait?: boolean | undefined;
  /** Start a job, which outlives the caller. The result is then `running`. */
  readonly background?: boolean | undefined;
  /** Give the command a terminal, of 80 by 24 unless a size is given. All its output is then `stdout`. */
  readonly pty?: boolean | TerminalSize | undefined;
  /** How much of each stream the result keeps: half from its head, half from its tail. Default 1 MiB. */
  readonly maxOutputBytes?: number | undefined;
}

interface Located {
  /** Where the rule starts in the policy file. Absent for a policy object. */
  readonly line?: number;
  /** The baseline's path, if the line is in that file. */
  readonly file?: string;
}

export interface CheckResult {
  readonly decision: Decision;
  readonly mode: Mode;
  /** Present for a command on the host as the caller, under `host.unconfined`. */
  readonly waived?: true;
  /** `null` for an allow. */
  readonly code: RefusalCode | null;
  /** Safe to show the agent. */
  readonly message: string;
  /** For the operator alone. Absent for an allow. */
  readonly remedy?: string;
  /** Every rule that matched, strictest first. */
  readonly rules: readonly (MatchedRule & Located)[];
  /** The names of the credentials that the entry would get: for an `ask`, once it is approved. Absent if there are none. */
  readonly credentials?: readonly string[];
  /** Each sub-command, with what decided it. It repeats the command's arguments. */
  readonly parts: readonly (Omit<Part, "words"> & Located)[];
}

/** Both go into the journal, beside the caller's UID. */
export interface AnswerOptions {
  /** Who answered, in up to 256 bytes. */
  readonly by?: string | undefined;
  /** Why, in up to 4 KiB. */
  readonly reason?: string | undefined;
}

export interface GrantOptions extends AnswerOptions {
  /** Covers every such request until then, at most 24 days ahead. Default: the next one only. */
  readonly until?: Date | undefined;
  /** Grants what the approval's `always` lists, in this workspace, until `deny` revokes it. */
  readonly always?: boolean | undefined;
}

/** `undefined` leaves the approval pending, to be answered later. */
export type Answer =
  | boolean
  | (AnswerOptions & ({ readonly approved: boolean } | { readonly until: Date } | { readonly always: true }))
  | undefined;

/** `signal` aborts when the answer is no longer awaited. */
export type OnAsk = (
  approval: Approval,
  options: { readonly signal: AbortSignal },
) => Answer | Promise<Answer>;

export interface StopOptions {
  /** Take no more entries, and let the running ones end by themselves. */
  readonly drain?: boolean | undefined;
  /** Gives up a drain, and leaves the owner as it was. */
  readonly signal?: AbortSignal | undefined;
}

export interface Gate extends AsyncDisposable {
  /** Reads and changes files, as far as a command could. */
  readonly files: Files;
  /** The decision alone. It changes nothing. */
  check(request: Request | FileRequest): Promise<CheckResult>;
  /** Runs to completion and captures the output. */
  run(request: Request): Promise<RunResult>;
  /** Resolves once the command has started or been refused. */
  start(request: Request): Promise<Handle>;
  /**
   * For a host that asks its own user: if the rules would ask, stores that question under `reference` and gives it.
   * It starts nothing. `null`: `run` needs no answer, and will allow or refuse by itself.
   */
  propose(request: Request | FileRequest, reference: string): Promise<Approval | null>;
  /** Denies a proposal that will not be sent. Unlike `deny`, it leaves the next such request to ask anew. */
  decline(id: string, options?: AnswerOptions): Promise<void>;
  /** This workspace's pending approvals, oldest first. */
  approvals(): Promise<Approval[]>;
  approve(id: string, options?: GrantOptions): Promise<void>;
  /** Declines a pending approval, or takes back a grant. */
  deny(id: string, options?: AnswerOptions): Promise<void>;
  /** This workspace's standing grants, oldest first. */
  grants(): Promise<StandingGrant[]>;
  /** What changed in the workspace while an entry ran, or so far if it still runs. */
  changes(id: string, options?: ChangesOptions): Promise<ChangesResult>;
  /** Takes those changes back. It is for the operator: never offer it to a model as a tool. */
  undo(id: string, options?: UndoOptions): Promise<UndoResult>;
  /** The changes to control files that wait for a person, oldest first. */
  held(options?: ChangesOptions): Promise<HeldChange[]>;
  /** Applies what one command left held. It is for the operator: never offer it to a model as a tool. */
  accept(id: string): Promise<HeldChange>;
  /** Drops it instead. */
  discard(id: string): Promise<HeldChange>;
  /** This workspace's jobs, oldest first. */
  jobs(): Promise<Job[]>;
  logs(id: string, options?: LogOptions): Promise<LogPage>;
  /** A job's log as it grows, until the job ends. */
  follow(id: string, options?: FollowOptions): AsyncIterable<Buffer>;
  /** A job's result. It is `running` if the wait ended first. */
  wait(id: string, options?: WaitOptions): Promise<RunResult>;
  /** Ends a job, and gives its result. */
  kill(id: string): Promise<RunResult>;
  /** Writes to the stdin of a job that was started with `stdin: true`, and records the text. */
  send(id: string, input: string | Uint8Array, options?: SendOptions): Promise<void>;
  /** Resizes the terminal of a job that was started with `pty`. */
  resize(id: string, size: TerminalSize): Promise<void>;
  /** Removes the package caches of an owner that is running nothing. */
  clearCaches(owner: string): Promise<void>;
  /** Removes what has expired from the whole state folder now, and says what that freed. */
  gc(options?: GcOptions): Promise<GcResult>;
  /** Ends an owner's entries, whichever process started them, and frees its instance. */
  stop(owner: string, options?: StopOptions): Promise<StopResult>;
  /** Returns what removes the listener. */
  on<Name extends keyof GateEvents>(name: Name, listener: (event: GateEvents[Name]) => void): () => void;
  /** The named owners of this workspace, or `only` that one if it is among them. */
  owners(only?: string): Promise<OwnerStatus[]>;
  /** Probes this host afresh, and says what it can enforce. */
  doctor(): Promise<Diagnosis[]>;
  /** Ends this gate's commands and cancels its queued requests. Jobs and instances stay. */
  close(): Promise<void>;
}
