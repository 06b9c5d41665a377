import { setTimeout as sleep } from "node:timers/promises";
import type { Gate, Request, RunResult } from "../../gate/types.js";
import { MAX_QUEUED_PER_OWNER, type RefusalCode } from "../../machine/refusal.js";
import type { Approval } from "../../store/approvals.js";

const POLL_MS: number = 20;
/** How long a call keeps its place once it has its turn. It may be waiting for a person, with the owner idle. */
const HEAD_START_MS: number = 250;
const BUSY: RefusalCode = "occupied-unqualified";

/**
 * Models make parallel calls. Where an owner's commands cannot run side by side, they take turns here.
 * The gate's own `wait` would not do: it also waits for a job, which may never end, and a question cannot wait.
 */
export class Turns {
  readonly #gate: Gate;
  readonly #owner: string;
  readonly #patienceMs: number;
  readonly #line: Set<number> = new Set();
  #nextTicket: number = 0;

  /** `patienceMs` bounds the wait of a request that has no timeout. */
  constructor(gate: Gate, owner: string, patienceMs: number) {
    this.#gate = gate;
    this.#owner = owner;
    this.#patienceMs = patienceMs;
  }

  /** With `mustFinish`, the request's signal can keep the command from starting, and cannot end it. */
  run(request: Request, mustFinish: boolean = false): Promise<RunResult> {
    return this.#take(
      request,
      () =>
        this.#gate.run(mustFinish && !request.signal?.aborted ? { ...request, signal: undefined } : request),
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

  /** However a wait ends, the gate has the last word. A refusal started nothing, so trying again is safe. */
  async #take<Result>(
    { timeoutMs = this.#patienceMs, signal }: Request,
    attempt: () => Promise<Result>,
    metBusyOwner: (result: Result) => boolean | Promise<boolean>,
  ): Promise<Result> {
    const ticket = this.#nextTicket++;
    const deadline = performance.now() + timeoutMs;
    const isPatient = (): boolean => performance.now() < deadline && !signal?.aborted;
    let result = await attempt();
    while ((await metBusyOwner(result)) && this.#line.size < MAX_QUEUED_PER_OWNER) {
      this.#line.add(ticket);
      let mayRetry: boolean;
      let attempted: Promise<Result>;
      try {
        mayRetry = await this.#awaitTurn(ticket, isPatient);
        attempted = attempt();
        await Promise.race([attempted, sleep(HEAD_START_MS, undefined, { ref: false })]);
      } finally {
        this.#line.delete(ticket);
      }
      result = await attempted;
      if (!mayRetry) break;
    }
    return result;
  }

  /** True if the owner was seen vacant: only another caller can then stand in the way. */
  async #awaitTurn(ticket: number, isPatient: () => boolean): Promise<boolean> {
    for (; isPatient(); await sleep(POLL_MS)) {
      if (ticket !== Math.min(...this.#line)) continue;
      // A host's wrapper around the gate may drop the argument.
      const status = (await this.#gate.owners(this.#owner)).find(({ owner }) => owner === this.#owner);
      if (status === undefined || status.jobs > 0) return false;
      if (status.entries + status.queued === 0) return !status.occupied;
    }
    return false;
  }
}
