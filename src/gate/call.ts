import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import type { Conclusion } from "../machine/conclusion.js";
import type { Context } from "../machine/context.js";
import type { Findings } from "../runtime/files/types.js";
import { holdErrors } from "../runtime/input.js";
import type { Streams } from "../runtime/supervisor.js";
import type { Handle, RunResult } from "../runtime/types.js";
import { onAbort } from "../signals.js";
import type { Progress } from "../workspace/refresh.js";
import type { GateContext } from "./context.js";
import { type DecisionEvent, decisionEvent, type OutcomeEvent, outcomeEvent } from "./events.js";
import type { RequestContext } from "./observe.js";
import { type CheckedRequest, checkSize, type Method } from "./request.js";
import { RequestSpan } from "./tracing.js";

const PROGRESS_EVERY_MS: number = 250;

export interface Caller {
  readonly method: Method;
  /** A proposal's. It gets a question of its own. */
  readonly reference?: string;
  /** Called once the command has started, or never will. */
  readonly onHandle?: (handle: Handle) => void;
  readonly onResult?: (result: RunResult, findings?: Findings) => void;
}

export function mayLaunch({ method }: Caller): boolean {
  return method === "run" || method === "start" || method === "file";
}

/** One request as it is seen from outside: by its caller, the gate's listeners and the host's tracer. */
export class Call {
  readonly id: string;
  readonly arrivedMs: number = performance.now();
  readonly request: CheckedRequest;
  readonly caller: Caller;
  /** These run when the request is over, however it ends. */
  readonly cleanUps: (() => void)[] = [];
  readonly #gate: GateContext;
  readonly #abort: AbortController = new AbortController();
  /** Aborts with the request's signal, its handle's `kill` or the closing gate. */
  readonly signal: AbortSignal = this.#abort.signal;
  #span: RequestSpan | null;
  #giveResult: ((result: RunResult) => void) | null = null;

  private constructor(gate: GateContext, request: CheckedRequest, caller: Caller) {
    this.id = request.id ?? randomUUID();
    this.#gate = gate;
    this.request = request;
    this.caller = caller;
    this.#span = mayLaunch(caller) ? RequestSpan.start() : null;
  }

  static async during<Value>(
    gate: GateContext,
    request: CheckedRequest,
    caller: Caller,
    steps: (call: Call) => Promise<Value>,
  ): Promise<Value> {
    const call = new Call(gate, request, caller);
    for (const signal of [request.signal, gate.calls.closing])
      call.cleanUps.push(onAbort(signal, () => call.#abort.abort()));
    call.cleanUps.push(holdErrors(request.stdin));
    try {
      return await steps(call);
    } catch (error) {
      call.#span?.fail(error);
      throw error;
    } finally {
      for (const cleanUp of call.cleanUps) cleanUp();
    }
  }

  reportDecision(context: Context, conclusion: Conclusion): void {
    const isProposal = this.caller.method === "propose";
    const span = isProposal ? RequestSpan.start() : this.#span;
    const make = (): DecisionEvent => decisionEvent(this.#gate, context, conclusion);
    span?.decided(make());
    if (isProposal) span?.end();
    this.#gate.events.emit("decision", make);
  }

  /** Tells the gate's listeners how a checkpoint goes, if it takes long. */
  async showingProgress(take: (onProgress: (progress: Progress) => void) => Promise<void>): Promise<void> {
    let [told, nextMs]: [Progress | null, number] = [null, performance.now() + PROGRESS_EVERY_MS];
    const tell = (progress: Progress, done: boolean): void =>
      this.#gate.events.emit("checkpoint", () => ({ id: this.id, ...progress, done }));
    let latest: Progress | null = null;
    await take((progress) => {
      latest = progress;
      if (performance.now() < nextMs) return;
      [told, nextMs] = [progress, performance.now() + PROGRESS_EVERY_MS];
      tell(progress, false);
    });
    if (told !== null) tell(latest ?? told, true);
  }

  started({ resize, ...streams }: Streams): void {
    const result = new Promise<RunResult>((resolve) => {
      this.#giveResult = resolve;
    });
    const kill = (): void => this.#abort.abort();
    this.caller.onHandle?.({
      id: this.id,
      ...streams,
      result,
      kill,
      resize: (size) => resize(checkSize(size)),
    });
  }

  /** Only the first answer counts. */
  answer(result: RunResult, findings?: Findings): void {
    if (this.#giveResult === null && this.caller.onHandle) {
      const empty = (): Readable => Readable.from([], { objectMode: false });
      this.started({ stdin: null, stdout: empty(), stderr: empty(), resize: () => {} });
    }
    this.#giveResult?.(result);
    this.caller.onResult?.(result, findings);
  }

  finish(context: RequestContext, result: RunResult, findings?: Findings): RequestContext {
    const make = (): OutcomeEvent => outcomeEvent(context.key, result, performance.now() - this.arrivedMs);
    this.#span?.end(make());
    if (result.held) this.#gate.events.catchUp();
    this.#gate.events.emit("outcome", make);
    this.answer(result, findings);
    return context;
  }
}
