import { SallyportError } from "../errors.js";
import type { Approval } from "../store/approvals.js";
import { type Answering, answer, grantOf } from "./approval/answer.js";
import { Cancellation } from "./cancellation.js";
import { check } from "./check.js";
import { decide } from "./decide.js";
import { doctor } from "./doctor.js";
import { Hearing } from "./hearing.js";
import { holdErrors } from "./input.js";
import { emptyStream, launch, type Started } from "./launch.js";
import { type CheckedRequest, checkRequest } from "./request.js";
import { closeSite, type Site } from "./site.js";
import type {
  CheckResult,
  Diagnosis,
  Gate,
  GrantOptions,
  Handle,
  OwnerStatus,
  Request,
  RunResult,
} from "./types.js";

/** Requests that one gate may have queued or running. */
const MAX_IN_FLIGHT: number = 16_384;

export class OpenGate implements Gate {
  readonly #site: Site;
  /** Every call in progress, with the means to cut it short. */
  readonly #inFlight: Map<Promise<unknown>, Cancellation | null> = new Map();
  #closing: Promise<void> | null = null;

  constructor(site: Site) {
    this.#site = site;
  }

  check(request: Request): Promise<CheckResult> {
    return this.#call(null, () => check(this.#site, checkRequest(request)));
  }

  async run(request: Request): Promise<RunResult> {
    const checked = checkRequest(request);
    if (checked.stdin === "handle")
      throw new SallyportError("invalid-request", "stdin: true needs start(), not run().");
    return (await this.#enter(checked, new Cancellation(checked.signal), false)).result;
  }

  async start(request: Request): Promise<Handle> {
    const checked = checkRequest(request);
    const cancellation = new Cancellation(checked.signal);
    const { stdout, stderr, ...started } = await this.#enter(checked, cancellation, true);
    return {
      ...started,
      stdout: stdout ?? emptyStream(),
      stderr: stderr ?? emptyStream(),
      kill: () => cancellation.request(),
    };
  }

  approvals(): Promise<Approval[]> {
    const { store, workspace } = this.#site;
    return this.#call(null, () => store.database.reading(() => store.approvals.pending(workspace)));
  }

  approve(id: string, options: GrantOptions = {}): Promise<void> {
    return this.#call(null, () => answer(this.#site.store, this.#answering(id), grantOf(options)));
  }

  deny(id: string): Promise<void> {
    return this.#call(null, () => answer(this.#site.store, this.#answering(id), "denied"));
  }

  owners(): Promise<OwnerStatus[]> {
    const { store, ledger, workspace } = this.#site;
    const statusOf = (owner: string): OwnerStatus => {
      const { mapped, generation, instance, queuedAhead } = ledger.snapshot(workspace, owner, null, (lease) =>
        ledger.isAlive(lease),
      );
      return {
        owner,
        workspace,
        mapped,
        generation,
        occupied: instance !== null,
        entries: instance?.entries ?? 0,
        queued: queuedAhead,
      };
    };
    return this.#call(null, () => store.database.reading(() => store.owners.names(workspace).map(statusOf)));
  }

  doctor(): Promise<Diagnosis[]> {
    return this.#call(null, () => doctor(this.#site));
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #answering(id: string): Answering {
    return { id, workspace: this.#site.workspace, via: "library" };
  }

  async #close(): Promise<void> {
    for (const cancellation of this.#inFlight.values()) cancellation?.request();
    await Promise.allSettled(this.#inFlight.keys());
    await closeSite(this.#site);
  }

  /** Resolves at the launch, while the call counts as in flight until the result. */
  #enter(request: CheckedRequest, cancellation: Cancellation, streamed: boolean): Promise<Started> {
    const releaseInput = holdErrors(request.stdin);
    return new Promise((resolve, reject) => {
      this.#call(cancellation, async () => {
        const hearing = new Hearing(this.#site, request);
        await decide(this.#site, hearing, cancellation);
        const started = launch(this.#site, hearing, cancellation, streamed);
        resolve(started);
        await started.result;
      })
        .catch(reject)
        .finally(() => {
          cancellation.release();
          releaseInput();
        });
    });
  }

  async #call<T>(cancellation: Cancellation | null, work: () => Promise<T>): Promise<T> {
    if (this.#closing !== null) throw new SallyportError("gate-closed", "The gate is closed.");
    if (this.#inFlight.size >= MAX_IN_FLIGHT) {
      throw new SallyportError(
        "invalid-request",
        `This gate already has ${MAX_IN_FLIGHT} requests in progress.`,
      );
    }
    const call = work();
    this.#inFlight.set(call, cancellation);
    try {
      return await call;
    } finally {
      this.#inFlight.delete(call);
    }
  }
}
