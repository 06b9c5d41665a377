import { codeOf } from "../../errno.js";
import { messageOf } from "../../errors.js";
import { expect } from "../../expect.js";
import { isAbout } from "../../gate/approval/propose.js";
import type { FileRequest } from "../../gate/file-types.js";
import { checkOwner, checkRequest, type PatientRequest } from "../../gate/request.js";
import { CANNOT_APPROVE, ONE_OUTPUT, PATIENCE, SHELL_KEEPING } from "../../gate/symbols.js";
import type { Gate } from "../../gate/types.js";
import { changesFiles } from "../../machine/file-program.js";
import { MAX_DURATION_MS } from "../../policy/duration.js";
import { movesAtOnce } from "../../policy/shell/moves.js";
import type { OwnShell } from "../../runtime/carried-cwd.js";
import type { Handle, RunResult } from "../../runtime/types.js";
import type { Approval } from "../../store/approvals.js";
import { isAboutTheCall, unlessAnswered } from "../fault.js";
import { CallOrder } from "./call-order.js";
import { type AnyCall, type Call, type FileCall, isFileCall } from "./calls.js";
import { type FileOutcome, fileText } from "./file-reply.js";
import { MIN_OUTPUT_CHARACTERS, Outputs } from "./outputs.js";
import { CAPTURED_BYTES, type Reply, textOf } from "./reply.js";

const DEFAULT_TIMEOUT_MS: number = 120_000;
const DEFAULT_OUTPUT_CHARACTERS: number = 16_000;
const CONNECTION_LOST: string =
  "Sallyport's service did not answer. Check whether the call took effect before you repeat it.";
const JOB_MOVES_ALONE: string = "A job's change of folder does not carry over to the next command.";

/** What the host fixes. The gate brings the policy and the workspace. */
export interface AdapterOptions {
  readonly owner: string;
  /** For a foreground command that names none, and for a wait. Default: two minutes. */
  readonly timeoutMs?: number | undefined;
  /** How much of one command's output the model gets at once. Default 16,000. */
  readonly maxOutputCharacters?: number | undefined;
  /** Gets the errors whose text is kept from the model. Default: a process warning. */
  readonly onError?: ((error: unknown) => void) | undefined;
}

/** What an adapter fixes. */
export interface Habits {
  /** The options that it reads itself. */
  readonly ownOptions?: readonly string[];
  /** With this, the owner's other callers cannot move this one. */
  readonly ownShell?: OwnShell | undefined;
  /** Its framework has a field for each of a foreground command's two outputs. */
  readonly hasTwoOutputs?: boolean;
}

export interface RunOptions {
  readonly signal?: AbortSignal | undefined;
  /** The call's reference, only if a person approved it. It then starts in the folder that they were shown. */
  readonly approvedAs?: string | undefined;
  /** The host's to give. Default: where the owner's last command ended. */
  readonly cwd?: string | undefined;
  /** The approval is stored anew, for the variables that the owner has exported since it was asked for. */
  readonly followsExports?: boolean | undefined;
  /** It can only lower the host's bound. */
  readonly maxCharacters?: number | undefined;
  /** Resolves if the model is answered while the command still runs. File tools then stop waiting for it. */
  readonly answered?: Promise<unknown> | undefined;
  /** Gets a foreground command as it starts, and must read its `stdout`. */
  readonly watch?: ((command: Pick<Handle, "id" | "stdout">) => void) | undefined;
}

/** A result in plain text. */
export interface Answer {
  readonly text: string;
  readonly isError: boolean;
  readonly code?: Reply["code"] | undefined;
}

/** One owner's commands, jobs and files, as a model may see them. Every adapter is a thin layer over this. */
export class Toolbox {
  readonly gate: Gate;
  readonly owner: string;
  readonly timeoutMs: number;
  readonly #onError: (error: unknown) => void;
  readonly maxCharacters: number;
  readonly outputs: Outputs;
  readonly #order: CallOrder = new CallOrder();
  readonly #habits: Habits;

  constructor(gate: Gate, options: AdapterOptions, habits: Habits = {}) {
    expect.that(typeof gate?.propose === "function", "gate", "what `await openGate()` gives", gate);
    expect.fields(options, "options", [
      "owner",
      "timeoutMs",
      "maxOutputCharacters",
      "onError",
      ...(habits.ownOptions ?? []),
    ]);
    const {
      owner,
      timeoutMs = DEFAULT_TIMEOUT_MS,
      maxOutputCharacters = DEFAULT_OUTPUT_CHARACTERS,
      onError = (error: unknown): void => process.emitWarning(messageOf(error), "Sallyport"),
    } = options;
    checkOwner(owner);
    expect.callback(onError, "onError");
    expect.integer(timeoutMs, "timeoutMs", 1, MAX_DURATION_MS);
    expect.integer(maxOutputCharacters, "maxOutputCharacters", MIN_OUTPUT_CHARACTERS, CAPTURED_BYTES);
    this.gate = gate;
    this.owner = owner;
    this.timeoutMs = timeoutMs;
    this.maxCharacters = maxOutputCharacters;
    this.outputs = new Outputs(gate, owner, timeoutMs, maxOutputCharacters);
    this.#onError = onError;
    this.#habits = habits;
  }

  /** The stored question, if the call needs a person's answer. `reference` is the framework's id for the call. */
  propose(call: AnyCall, reference: string, signal?: AbortSignal): Promise<Approval | null> {
    // Nobody should be asked a question whose answer cannot be stored.
    if (this.#cannotApprove) return Promise.resolve(null);
    return this.gate.propose({ ...this.#requestOf(call), signal }, reference);
  }

  /** What `propose` stored for this call, while it is unanswered. It is read from the store, so any process can resume a run. */
  async question(call: AnyCall, reference: string): Promise<Approval | null> {
    if (this.#cannotApprove) return null;
    return (await this.gate.approvals()).find((asked) => this.isAbout(asked, call, reference)) ?? null;
  }

  isAbout(asked: Approval, call: AnyCall, reference: string): boolean {
    return asked.reference === reference && isAbout(asked, checkRequest(this.#requestOf(call)), reference);
  }

  async grant(asked: Approval | null): Promise<void> {
    if (asked !== null) await unlessAnswered(this.gate.approve(asked.id));
  }

  /** A command or a file operation, for a framework whose tools answer in plain text. */
  async answer(call: AnyCall, options: RunOptions = {}): Promise<Answer> {
    if (!isFileCall(call)) return answerOf(await this.run(call, options));
    const outcome = await this.file(call, options);
    const room = {
      maxCharacters: this.maxCharacters,
      fit: (text: string) => this.outputs.fit(outcome.id, text),
    };
    return { text: fileText(call, outcome, room), isError: outcome.status !== "done", code: outcome.code };
  }

  async run(call: Call, options: RunOptions = {}): Promise<Reply> {
    const { signal, approvedAs, maxCharacters, watch } = options;
    let request = { ...this.#commandOf(call), signal, cwd: options.cwd };
    if (approvedAs !== undefined) {
      let asked = await this.question(call, approvedAs);
      const isAskedAnew = request.cwd !== undefined || options.followsExports;
      request = { ...request, cwd: request.cwd ?? asked?.cwd };
      if (asked !== null && options.followsExports) await unlessAnswered(this.gate.decline(asked.id));
      if (asked !== null && isAskedAnew) asked = await this.gate.propose(request, approvedAs);
      await this.grant(asked);
    }
    const moves = movesAtOnce(checkRequest(request).invocation);
    const work = async (): Promise<RunResult> => {
      if (watch === undefined || call.background) return this.gate.run(request);
      const handle = await this.gate.start(request);
      handle.stderr.resume();
      watch(handle);
      return handle.result;
    };
    const result = await this.#order.run(moves, signal, work, options.answered);
    const reply = this.outputs.tell(this.#withApprovalId(result), maxCharacters);
    if (reply.status !== "running" || !moves.mayMove) return reply;
    return { ...reply, notices: [...reply.notices, JOB_MOVES_ALONE] };
  }

  /** The outcome has a remedy, so it must not reach a model as it is. */
  file(call: FileCall, { signal, approvedAs }: RunOptions = {}): Promise<FileOutcome> {
    return this.#order.onFiles(changesFiles(call.operation), signal, async () => {
      if (approvedAs !== undefined) await this.grant(await this.question(call, approvedAs));
      const { operation, ...request } = this.#requestOf(call) as FileRequest;
      const method = this.gate.files[operation] as (request: object) => Promise<FileOutcome>;
      return this.#withApprovalId(await method.call(this.gate.files, { ...request, signal }));
    });
  }

  /** A framework never shows a tool its rejected calls. A throw here would end the run, so a missed question stays pending. */
  async recordRejections(isRejected: (reference: string, asked: Approval) => boolean): Promise<void> {
    try {
      for (const asked of await this.gate.approvals()) {
        if (asked.owner === this.owner && asked.reference !== undefined && isRejected(asked.reference, asked))
          await unlessAnswered(this.gate.decline(asked.id));
      }
    } catch (error) {
      this.#onError(error);
    }
  }

  /** What a model may be told of a thrown error. Any but its own mistakes go to the host instead. */
  explain(error: unknown): string {
    if (isAboutTheCall(error)) return messageOf(error);
    this.#onError(error);
    return codeOf(error) === "connection-lost"
      ? CONNECTION_LOST
      : "Sallyport failed, and has told its operator why.";
  }

  get #cannotApprove(): boolean {
    return CANNOT_APPROVE in this.gate && this.gate[CANNOT_APPROVE] === true;
  }

  /** Where the answer must come from elsewhere, the model can tell its user what to approve. */
  #withApprovalId<Result extends Pick<RunResult, "message" | "approvalId">>(result: Result): Result {
    if (!this.#cannotApprove || result.approvalId === undefined) return result;
    const pending = `Its pending approval has the id ${result.approvalId}. Once that is approved, send it again.`;
    return { ...result, message: `${result.message} ${pending}` };
  }

  #requestOf(call: AnyCall): PatientRequest | FileRequest {
    return isFileCall(call)
      ? { ...call, owner: this.owner, timeoutMs: this.timeoutMs }
      : this.#commandOf(call);
  }

  #commandOf({ command, background, timeoutMs }: Call): PatientRequest {
    const limit = timeoutMs ?? (background ? undefined : this.timeoutMs);
    return {
      command,
      background,
      timeoutMs: limit,
      // Models make parallel calls.
      [PATIENCE]: limit ?? this.timeoutMs,
      owner: this.owner,
      carryCwd: true,
      carryEnv: true,
      [SHELL_KEEPING]: this.#habits.ownShell,
      [ONE_OUTPUT]: background === true || !this.#habits.hasTwoOutputs,
      maxOutputBytes: CAPTURED_BYTES,
    };
  }
}

export function answerOf(reply: Reply): Answer {
  const { status, exitCode, code } = reply;
  return {
    text: textOf(reply),
    isError: status !== "running" && (status !== "exited" || exitCode !== 0),
    code,
  };
}
