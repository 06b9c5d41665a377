import { codeOf, SallyportError } from "../../errors.js";
import { Expectations } from "../../expect.js";
import type { Job } from "../../gate/jobs/types.js";
import { checkOwner } from "../../gate/request.js";
import type { Gate, Request, RunResult } from "../../gate/types.js";
import { MAX_DURATION_MS } from "../../policy/duration.js";
import type { Approval } from "../../store/approvals.js";
import { type Reply, replyOf, transcriptOf } from "./reply.js";
import { boundary, Transcripts } from "./transcripts.js";

const DEFAULT_TIMEOUT_MS: number = 120_000;
const DEFAULT_OUTPUT_CHARACTERS: number = 16_000;
const CAPTURED_BYTES: number = 4 * 1024 * 1024;

const expect: Expectations = new Expectations("invalid-options");

/** What the host fixes. The gate brings the policy and the workspace. */
export interface AdapterOptions {
  readonly owner: string;
  /** For a foreground command that names none, and for a wait. Default: two minutes. */
  readonly timeoutMs?: number | undefined;
  /** How much of one command's output the model gets at once. Default 16,000. */
  readonly maxOutputCharacters?: number | undefined;
}

/** All that a model may choose. */
export interface Call {
  readonly command: string;
  readonly background?: boolean | undefined;
  readonly timeoutMs?: number | undefined;
}

export interface Page {
  readonly text: string;
  readonly nextOffset: number;
  /** Nothing comes after this page. */
  readonly ended: boolean;
}

/** One owner's commands and jobs, as a model may see them. Every adapter is a thin layer over this. */
export class Toolbox {
  readonly #gate: Gate;
  readonly #owner: string;
  readonly #timeoutMs: number;
  readonly #maxCharacters: number;
  readonly #hint: (id: string, offset: number) => string;
  readonly #transcripts: Transcripts = new Transcripts();

  /** `pager` is the name under which the model finds `read`. */
  constructor(gate: Gate, options: AdapterOptions, pager: string) {
    expect.that(typeof gate?.propose === "function", "gate", "what `await openGate()` gives", gate);
    expect.fields(options, "options", ["owner", "timeoutMs", "maxOutputCharacters"]);
    const {
      owner,
      timeoutMs = DEFAULT_TIMEOUT_MS,
      maxOutputCharacters = DEFAULT_OUTPUT_CHARACTERS,
    } = options;
    checkOwner(owner);
    expect.integer(timeoutMs, "timeoutMs", 1, MAX_DURATION_MS);
    expect.integer(maxOutputCharacters, "maxOutputCharacters", 100, CAPTURED_BYTES);
    [this.#gate, this.#owner, this.#timeoutMs, this.#maxCharacters] = [
      gate,
      owner,
      timeoutMs,
      maxOutputCharacters,
    ];
    this.#hint = (id, offset) => `use ${pager} with id ${id} and offset ${offset}`;
  }

  /** The stored question, if the call needs a person's answer. `reference` is the framework's id for the call. */
  propose(call: Call, reference: string): Promise<Approval | null> {
    return this.#gate.propose(this.#requestOf(call), reference);
  }

  /** Passes a person's answer on to the question that was stored for this call, in whichever process. */
  async answer(call: Call, reference: string, isApproved: boolean): Promise<void> {
    const asked = (await this.#gate.approvals()).find(
      (approval) => approval.reference === reference && approval.owner === this.#owner,
    );
    if (asked === undefined) return;
    try {
      await (isApproved ? this.#gate.approve(asked.id) : this.#gate.deny(asked.id));
    } catch (error) {
      // Someone else answered first, and that stands.
      if (codeOf(error) !== "not-found") throw error;
    }
    // The framework will not send the call, so the refusal is recorded here and does not wait for the next one.
    if (!isApproved && (await this.#gate.check(this.#requestOf(call))).code === "approval-denied")
      await this.propose(call, reference);
  }

  async run(call: Call, signal?: AbortSignal): Promise<Reply> {
    return this.#tell(await this.#gate.run({ ...this.#requestOf(call), signal }));
  }

  async jobs(): Promise<Pick<Job, "id" | "command" | "status" | "exitCode">[]> {
    const own = (await this.#gate.jobs()).filter(({ owner }) => owner === this.#owner);
    return own.map(({ id, command, argv, status, exitCode }) => ({
      id,
      command: command ?? argv?.join(" "),
      status,
      exitCode,
    }));
  }

  /** A job's log, or the whole output of a command that was abridged. */
  async read(id: string, offset: number = 0): Promise<Page> {
    expect.integer(offset, "offset", 0, Number.MAX_SAFE_INTEGER);
    const whole = this.#transcripts.find(id);
    if (whole === undefined) {
      const { text, nextOffset, ended } = await this.#gate.logs(await this.#own(id), {
        offset,
        maxBytes: this.#maxCharacters,
      });
      return { text, nextOffset, ended };
    }
    const nextOffset = Math.min(whole.length, boundary(whole, offset + this.#maxCharacters));
    return {
      text: whole.slice(boundary(whole, offset), nextOffset),
      nextOffset,
      ended: nextOffset === whole.length,
    };
  }

  async wait(id: string, timeoutMs: number = this.#timeoutMs, signal?: AbortSignal): Promise<Reply> {
    return this.#tellOfJob(await this.#gate.wait(await this.#own(id), { timeoutMs, signal }));
  }

  async kill(id: string): Promise<Reply> {
    return this.#tellOfJob(await this.#gate.kill(await this.#own(id)));
  }

  #requestOf({ command, background, timeoutMs }: Call): Request {
    const limit = timeoutMs ?? (background ? undefined : this.#timeoutMs);
    return {
      command,
      background,
      timeoutMs: limit,
      owner: this.#owner,
      carryCwd: true,
      maxOutputBytes: CAPTURED_BYTES,
    };
  }

  #tell(result: RunResult): Reply {
    const reply = replyOf(result, this.#maxCharacters, (offset) => this.#hint(result.id, offset));
    if (reply.truncated) this.#transcripts.keep(result.id, transcriptOf(result));
    return reply;
  }

  /** A job's log mixes its two outputs, so no offset into one of them fits it. */
  #tellOfJob(result: RunResult): Reply {
    return replyOf(result, this.#maxCharacters, () => this.#hint(result.id, 0));
  }

  /** Another owner's job is as good as absent. */
  async #own(id: string): Promise<string> {
    if ((await this.jobs()).some((job) => job.id === id)) return id;
    throw new SallyportError("not-found", "No job or kept output has this id.");
  }
}
