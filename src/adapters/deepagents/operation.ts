import { getConfig, isGraphInterrupt } from "@langchain/langgraph";
import { PATIENCE } from "../../gate/request.js";
import type { Gate, Request } from "../../gate/types.js";
import type { RunResult } from "../../runtime/types.js";
import { onAbort } from "../../signals.js";
import { START_JOB } from "../core/job-tools.js";
import type { Reply } from "../core/reply.js";
import type { Call, Toolbox } from "../core/toolbox.js";
import { unlessAnswered } from "../fault.js";
import { Review } from "./review.js";

export const MAX_FILE_BYTES: number = 16 * 1024 * 1024;
/** Base64 adds a third. */
const MAX_OUTPUT_BYTES: number = Math.ceil(MAX_FILE_BYTES / 3) * 4;
const FILE_TOOLS: readonly string[] = [
  "ls",
  "read_file",
  "write_file",
  "edit_file",
  "delete",
  "glob",
  "grep",
];

/** Its message is for the model. */
export class Stopped extends Error {}

/** One thing that the agent asked for, which may take several commands. */
export class Operation {
  readonly #toolbox: Toolbox;
  readonly #commandReview: Review = new Review(["execute", START_JOB.name]);
  readonly #fileReview: Review = new Review(FILE_TOOLS);
  /** A backend is not handed the run's signal, but is called in the run's context. */
  readonly #signal: AbortSignal | undefined = getConfig()?.signal;

  constructor(toolbox: Toolbox) {
    this.#toolbox = toolbox;
  }

  /** A command that the model wrote. */
  async command(call: Call): Promise<Reply> {
    const toolbox = this.#toolbox;
    const { reference } = this.#commandReview;
    if (reference === null) return toolbox.run(call, this.#signal);
    const stored = await toolbox.question(call, reference);
    const asked = stored ?? (await toolbox.propose(call, reference, this.#signal));
    const answer = asked && this.#commandReview.ask(asked, stored !== null);
    if (answer === false) await this.#reject(reference);
    return answer ? toolbox.runApproved(call, reference, this.#signal) : toolbox.run(call, this.#signal);
  }

  /** A command of ours, from the workspace, with its output whole. It throws unless the command exited. */
  async helper(given: Pick<Request, "argv" | "command" | "stdin">): Promise<RunResult> {
    const { gate, owner, timeoutMs } = this.#toolbox;
    const request = {
      ...given,
      owner,
      timeoutMs,
      [PATIENCE]: timeoutMs,
      signal: this.#signal,
      maxOutputBytes: MAX_OUTPUT_BYTES,
    };
    const { reference } = this.#fileReview;
    if (reference !== null) {
      const stored = await this.#toolbox.questionAbout(request, reference);
      const asked = stored ?? (await gate.propose(request, reference));
      const answer = asked && this.#fileReview.ask(asked, stored !== null);
      if (answer === false) await this.#reject(reference);
      if (asked && answer) await unlessAnswered(gate.approve(asked.id));
    }
    const result = await (given.stdin === undefined ? gate.run(request) : runToItsEnd(gate, request));
    if (result.status === "exited") return result;
    throw new Stopped(`${result.status === "refused" ? "Refused" : "Not completed"}: ${result.message}`);
  }

  /** Known once a command has run. */
  async workspace(): Promise<string> {
    return (await this.#toolbox.gate.owners(this.#toolbox.owner))[0]?.workspace ?? "/";
  }

  /** What the model is told of `error`. An interrupt is thrown on. */
  explain(error: unknown): string {
    if (isGraphInterrupt(error)) throw error;
    return error instanceof Stopped ? error.message : this.#toolbox.explain(error);
  }

  async #reject(reference: string): Promise<never> {
    await this.#toolbox.recordRejections((given) => given === reference);
    throw new Stopped("Refused: this call was not approved.");
  }
}

/** The signal can only keep it from starting: a write that was cut short would leave neither the old text nor the new. */
async function runToItsEnd(gate: Gate, request: Request): Promise<RunResult> {
  const untilStarted = new AbortController();
  const stopListening = onAbort(request.signal, () => untilStarted.abort());
  const handle = await gate.start({ ...request, signal: untilStarted.signal }).finally(stopListening);
  for (const stream of [handle.stdout, handle.stderr]) stream.resume();
  return handle.result;
}
