import { messageOf } from "../errors.js";
import type { Notice, Outcome } from "../machine/outcome.js";
import type { Plan } from "../machine/plan.js";
import type { Backend, Launched } from "../spawn/backend.js";
import { feed, type Input } from "./input.js";
import { withLimit } from "./limit-outcome.js";
import { type Interruption, KILLED, outcomeOf, timedOut } from "./outcomes.js";
import { Output } from "./output.js";

const GRACE_MS: number = 2000;
const STDERR_TAIL_BYTES: number = 2048;

export interface Supervision {
  readonly plan: Plan;
  readonly backend: Backend;
  readonly request: { readonly stdin: Input; readonly maxOutputBytes: number };
  readonly streamed: boolean;
}

/** Watches over one entry from its launch to its outcome. */
export class Supervisor {
  readonly launched: Launched;
  readonly stdout: Output;
  readonly stderr: Output;
  readonly outcome: Promise<Outcome>;
  #interruption: Interruption | null = null;
  #stderrTail: Buffer = Buffer.alloc(0);

  /** `finishWatch` gives the notices about the view, once the entry has ended. */
  constructor(
    { plan, backend, request, streamed }: Supervision,
    launched: Launched,
    finishWatch: (stderrTail: string) => Notice[],
  ) {
    this.launched = launched;
    this.stdout = new Output(this.launched.stdout, request.maxOutputBytes, streamed);
    this.stderr = new Output(this.launched.stderr, request.maxOutputBytes, streamed);
    (plan.pty ? launched.stdout : launched.stderr).on("data", (chunk: Buffer) => {
      this.#stderrTail = Buffer.concat([this.#stderrTail, chunk.subarray(-STDERR_TAIL_BYTES)]).subarray(
        -STDERR_TAIL_BYTES,
      );
    });
    this.outcome = this.#awaitOutcome(plan, request, backend, finishWatch);
  }

  async #awaitOutcome(
    { timeoutMs, limits }: Plan,
    { stdin }: Supervision["request"],
    backend: Backend,
    finishWatch: (stderrTail: string) => Notice[],
  ): Promise<Outcome> {
    const limit =
      timeoutMs === null ? undefined : setTimeout(() => this.interrupt(timedOut(timeoutMs)), timeoutMs);
    const stopFeeding = feed(this.launched.stdin, stdin, (error) => {
      // An early end of input could pass for the whole of it.
      this.interrupt(
        { ...KILLED, message: `The command was ended because its input failed: ${messageOf(error)}` },
        0,
      );
    });
    const ending = await this.launched.ended;
    // On a busy host a timer or an abort can come after the command's exit, and before we read it.
    const interruption = ending.kind === "killed" || ending.interrupted ? this.#interruption : null;
    clearTimeout(limit);
    stopFeeding();
    await Promise.all([this.stdout.drain(), this.stderr.drain()]);

    const tail = this.#stderrTail.toString();
    const outcome = withLimit(
      outcomeOf(ending, interruption, () => backend.diagnose?.(tail)),
      ending,
      limits,
      tail,
    );
    return { ...outcome, notices: [...outcome.notices, ...finishWatch(tail)] };
  }

  /** The first cause is the one reported. A later one may still shorten the grace. */
  interrupt(interruption: Interruption, graceMs: number = GRACE_MS): void {
    this.#interruption ??= interruption;
    this.launched.terminate(graceMs);
  }
}
