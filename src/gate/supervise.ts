import { messageOf } from "../errors.js";
import type { Plan } from "../machine/plan.js";
import type { Backend, Launched } from "../spawn/backend.js";
import type { Notice, Outcome } from "../store/records.js";
import type { Cancellation } from "./cancellation.js";
import { feed } from "./input.js";
import { withLimit } from "./limit-outcome.js";
import { type Interruption, KILLED, outcomeOf, timedOut } from "./outcomes.js";
import { Output } from "./output.js";
import type { CheckedRequest } from "./request.js";
import { type ViewWatch, watchView } from "./view/watch.js";

const GRACE_MS: number = 2000;
const STDERR_TAIL_BYTES: number = 2048;

export interface Supervision {
  readonly plan: Plan;
  readonly backend: Backend;
  readonly request: Pick<CheckedRequest, "stdin" | "maxOutputBytes">;
  readonly cancellation: Cancellation;
  readonly streamed: boolean;
  launch(): Promise<Launched>;
}

/** Watches over one entry from its launch to its outcome. */
export class Supervisor {
  readonly launched: Launched;
  readonly stdout: Output;
  readonly stderr: Output;
  readonly outcome: Promise<Outcome>;
  #interruption: Interruption | null = null;
  #stderrTail: Buffer = Buffer.alloc(0);

  /** If it rejects, the command was not started. */
  static async start(supervision: Supervision): Promise<Supervisor> {
    let lose: (notice: Notice) => void = () => {};
    const lost = new Promise<Notice>((resolve) => {
      lose = resolve;
    });
    const watch = watchView(supervision.plan.view, lose, supervision.plan.unprotected);
    try {
      const supervisor = new Supervisor(supervision, await supervision.launch(), watch);
      void lost.then((notice) =>
        supervisor.interrupt({ ...notice, status: "killed", code: "protection-lost" }, 0),
      );
      return supervisor;
    } catch (error) {
      watch.finish("");
      throw error;
    }
  }

  private constructor(
    { plan, backend, request, cancellation, streamed }: Supervision,
    launched: Launched,
    watch: ViewWatch,
  ) {
    this.launched = launched;
    this.stdout = new Output(this.launched.stdout, request.maxOutputBytes, streamed);
    this.stderr = new Output(this.launched.stderr, request.maxOutputBytes, streamed);
    (plan.pty ? launched.stdout : launched.stderr).on("data", (chunk: Buffer) => {
      this.#stderrTail = Buffer.concat([this.#stderrTail, chunk.subarray(-STDERR_TAIL_BYTES)]).subarray(
        -STDERR_TAIL_BYTES,
      );
    });
    cancellation.listen(() => this.interrupt(KILLED));
    this.outcome = this.#awaitOutcome(plan, request, backend, (tail) => watch.finish(tail));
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
    const interruption = this.#interruption;
    clearTimeout(limit);
    stopFeeding();
    await Promise.all([this.stdout.drain(), this.stderr.drain()]);

    const tail = this.#stderrTail.toString();
    const outcome = withLimit(
      outcomeOf(ending, interruption, () => backend.diagnose(tail)),
      ending,
      limits,
      tail,
    );
    return { ...outcome, notices: [...outcome.notices, ...finishWatch(tail)] };
  }

  /** The first cause is the one reported. A later one may still shorten the grace. */
  interrupt(interruption: Interruption, graceMs: number = GRACE_MS): void {
    if (this.launched.terminate(graceMs)) this.#interruption ??= interruption;
  }
}
