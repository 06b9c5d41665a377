import { setTimeout as sleep } from "node:timers/promises";
import type { Gate, Request, RunResult } from "../../gate/types.js";
import { MAX_QUEUED_PER_OWNER, type RefusalCode } from "../../machine/refusal.js";
import type { Approval } from "../../store/approvals.js";

const POLL_MS: number = 20;
const BUSY: RefusalCode = "occupied-unqualified";

/**
 * Models make parallel calls. Where an owner's commands cannot run side by side, they take turns here.
 * The gate's own `wait` would not do: it also waits for a job, which may never end, and a question cannot wait.
 */
export class Turns {
  readonly #gate: Gate;
  readonly #owner: string;
  readonly #patienceMs: number;
  /** Oldest first. */
  readonly #line: symbol[] = [];

  /** `patienceMs` bounds the wait of a request that has no timeout. */
  constructor(gate: Gate, owner: string, patienceMs: number) {
    this.#gate = gate;
    this.#owner = owner;
    this.#patienceMs = patienceMs;
  }

  run(request: Request): Promise<RunResult> {
    return this.#take(
      request,
      () => this.#gate.run(request),
      ({ code }) => code === BUSY,
    );
  }

  /** A proposal does not say why it gave no question, so the owner is looked at on both sides of it. */
  async propose(request: Request, reference: string): Promise<Approval | null> {
    const isBusy = async (): Promise<boolean> => (await this.#gate.check(request)).code === BUSY;
    const { asked } = await this.#take(
      request,
      async () => ({ wasBusy: await isBusy(), asked: await this.#gate.propose(request, reference) }),
      ({ wasBusy, asked }) => asked === null && (wasBusy || isBusy()),
    );
    return asked;
  }

  /** However the wait ends, the gate has the last word. */
  async #take<Result>(
    request: Request,
    attempt: () => Promise<Result>,
    metBusyOwner: (result: Result) => boolean | Promise<boolean>,
  ): Promise<Result> {
    if (this.#line.length === 0) {
      const result = await attempt();
      if (!(await metBusyOwner(result))) return result;
    }
    if (this.#line.length >= MAX_QUEUED_PER_OWNER) return attempt();
    const place = Symbol();
    this.#line.push(place);
    try {
      const deadline = performance.now() + (request.timeoutMs ?? this.#patienceMs);
      while (performance.now() < deadline && !request.signal?.aborted) {
        if (this.#line[0] === place && !(await this.#willComeFree())) break;
        await sleep(POLL_MS);
      }
      return await attempt();
    } finally {
      this.#line.splice(this.#line.indexOf(place), 1);
    }
  }

  /** Whether the owner is busy, and with foreground commands alone. */
  async #willComeFree(): Promise<boolean> {
    const status = (await this.#gate.owners()).find(({ owner }) => owner === this.#owner);
    return status !== undefined && status.jobs === 0 && status.entries + status.queued > 0;
  }
}
