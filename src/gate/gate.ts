import { doctor } from "../doctor/doctor.js";
import type { Diagnosis } from "../doctor/types.js";
import { SallyportError } from "../errors.js";
import { expect } from "../expect.js";
import type { TerminalSize } from "../machine/inputs.js";
import { cacheOf } from "../machine/plan.js";
import { changesOf } from "../runtime/changes.js";
import type { GcOptions, GcResult } from "../runtime/expiry/sweep.js";
import { listHeld, type Review, reviewHeld } from "../runtime/held.js";
import { JobControl } from "../runtime/jobs/control.js";
import { ownerStatuses } from "../runtime/owners.js";
import { closeRuntime } from "../runtime/runtime.js";
import { accessTo, drainOwner, killJob, stopOwner } from "../runtime/stopping.js";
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
import { withSignals } from "../signals.js";
import type { Approval } from "../store/approvals.js";
import type { StandingGrant } from "../store/grants.js";
import type { Approver } from "../store/records.js";
import { type Reply, recordAnswer } from "../store/transactions/approvals.js";
import { resizeJob } from "../store/transactions/jobs.js";
import { proposedQuestion } from "./approval/propose.js";
import { denialOf, grantOf } from "./approval/reply.js";
import type { Caller } from "./call.js";
import type { Calls } from "./calls.js";
import type { GateContext } from "./context.js";
import type { GateEvents } from "./events.js";
import type { FileRequest, Files } from "./file-types.js";
import { filesOf } from "./files.js";
import { type HostAccess, hostAccess } from "./host-access.js";
import { handleOfJob } from "./job-handle.js";
import { pipeline } from "./pipeline.js";
import { checkId, checkOwner, checkSize } from "./request.js";
import { checkResult, undoResult } from "./results.js";
import { HOST_ACCESS } from "./symbols.js";
import type { AnswerOptions, CheckResult, Gate, GrantOptions, Request, StopOptions } from "./types.js";

const MAX_REFERENCE_BYTES: number = 1024;

export class OpenGate implements Gate {
  readonly files: Files;
  readonly #context: GateContext;
  readonly #calls: Calls;
  readonly #jobs: JobControl;
  readonly #token: string | undefined;
  #closed: Promise<void> | null = null;

  /** With `token`, its answers, reviews and undos are recorded under that name of a service's token. */
  constructor(context: GateContext, token?: string) {
    this.#context = context;
    this.#token = token;
    this.files = filesOf(context);
    this.#calls = context.calls;
    this.#jobs = new JobControl(context, context.workspace, this.#calls.closing);
  }

  /** For the service, which stores its own rows beside the gate's. */
  static contextOf(gate: Gate): GateContext {
    return (gate as OpenGate).#context;
  }

  check(request: Request | FileRequest): Promise<CheckResult> {
    return this.#calls.track(() => this.#check(request));
  }

  run(request: Request): Promise<RunResult> {
    return new Promise((onResult, reject) => this.#send(request, { method: "run", onResult }).catch(reject));
  }

  async start(request: Request): Promise<Handle> {
    const { background, stdin } = { ...request };
    const handle = await new Promise<Handle>((onHandle, reject) =>
      this.#send(request, { method: "start", onHandle }).catch(reject),
    );
    const job = background ? await handle.result : null;
    return job?.status === "running" ? handleOfJob(this, job, stdin === true) : handle;
  }

  propose(request: Request | FileRequest, reference: string): Promise<Approval | null> {
    return new Promise((resolve, reject) => {
      const propose = async (): Promise<void> => {
        expect.text(reference, "reference", MAX_REFERENCE_BYTES);
        // A proposal has a result only if it is aborted.
        const context = await pipeline(this.#context, request, {
          method: "propose",
          reference,
          onResult: () => resolve(null),
        });
        resolve(await this.#context.store.database.reading(() => proposedQuestion(context)));
      };
      this.#calls.track(propose).catch(reject);
    });
  }

  [HOST_ACCESS](request: FileRequest): Promise<HostAccess> {
    return this.#calls.track(() => hostAccess(this.#context, request));
  }

  decline(id: string, options: AnswerOptions = {}): Promise<void> {
    return this.#calls.track(() => this.#answer(id, denialOf(options, "declined")));
  }

  approvals(): Promise<Approval[]> {
    const { store, workspace } = this.#context;
    return this.#calls.track(() => store.database.reading(() => store.approvals.pending(workspace)));
  }

  approve(id: string, options: GrantOptions = {}): Promise<void> {
    return this.#calls.track(() => this.#answer(id, grantOf(options)));
  }

  deny(id: string, options: AnswerOptions = {}): Promise<void> {
    return this.#calls.track(() => this.#answer(id, denialOf(options)));
  }

  grants(): Promise<StandingGrant[]> {
    const { store, workspace } = this.#context;
    return this.#calls.track(() => store.database.reading(() => store.grants.of(workspace)));
  }

  changes(id: string, options: ChangesOptions = {}): Promise<ChangesResult> {
    return this.#calls.track(() => {
      checkId(id);
      expect.fields(options, "options", ["diff"]);
      expect.flag(options.diff, "diff");
      return changesOf(this.#context, this.#context.workspace, id, options);
    });
  }

  undo(id: string, options: UndoOptions = {}): Promise<UndoResult> {
    return this.#calls.track(async () => {
      expect.fields(options, "options", ["skipChanged"]);
      expect.flag(options.skipChanged, "skipChanged");
      const results: RunResult[] = [];
      const caller: Caller = { method: "undo", onResult: (result) => results.push(result) };
      const context = await pipeline(
        this.#context,
        { id, skipsChanged: options.skipChanged ?? false, by: this.#token },
        caller,
      );
      return undoResult(context, results.at(-1) as RunResult);
    });
  }

  held(options: ChangesOptions = {}): Promise<HeldChange[]> {
    return this.#calls.track(() => {
      expect.fields(options, "options", ["diff"]);
      expect.flag(options.diff, "diff");
      return listHeld(this.#context, this.#context.workspace, options);
    });
  }

  accept(id: string): Promise<HeldChange> {
    return this.#calls.track(() => this.#review(id, "accepted"));
  }

  discard(id: string): Promise<HeldChange> {
    return this.#calls.track(() => this.#review(id, "discarded"));
  }

  jobs(): Promise<Job[]> {
    return this.#calls.track(() => this.#jobs.list());
  }

  logs(id: string, options?: LogOptions): Promise<LogPage> {
    return this.#calls.track(() => this.#jobs.page(id, options));
  }

  async *follow(id: string, options?: FollowOptions): AsyncGenerator<Buffer> {
    this.#calls.requireOpen();
    const chunks = this.#jobs.follow(id, options);
    while (!this.#calls.closing.aborted) {
      const { done, value } = await this.#calls.track(() => chunks.next());
      if (done) return;
      yield value;
    }
  }

  wait(id: string, options?: WaitOptions): Promise<RunResult> {
    return this.#calls.track(() => this.#jobs.wait(id, options));
  }

  kill(id: string): Promise<RunResult> {
    return this.#calls.track(() => killJob(accessTo(this.#context), id, this.#context.workspace));
  }

  send(id: string, input: string | Uint8Array, options: SendOptions = {}): Promise<void> {
    return this.#calls.track(() => {
      const { policy, standing } = this.#context.policy.current();
      return this.#jobs.send(id, input, options, standing === "pinned" ? policy.digest : null);
    });
  }

  resize(id: string, size: TerminalSize): Promise<void> {
    return this.#calls.track(() =>
      resizeJob(this.#context.store, id, this.#context.workspace, checkSize(size)),
    );
  }

  clearCaches(owner: string): Promise<void> {
    const { routes, policy, workspace } = this.#context;
    return this.#calls.track(async () => {
      checkOwner(owner);
      const { clearCaches } = await import("../runtime/expiry/caches.js");
      await clearCaches(this.#context, { workspace, owner });
      const current = policy.current().policy;
      if (current.broker === null) return;
      const { backend, evidence } = routes.for(current, "sandbox");
      if ("obstacle" in evidence) throw new SallyportError("state-unusable", evidence.obstacle.cause);
      await backend?.clearCache(cacheOf(workspace, owner));
    });
  }

  gc(options?: GcOptions): Promise<GcResult> {
    return this.#calls.track(async () => {
      const { gc, sweepFor } = await import("../runtime/expiry/sweep.js");
      return gc(this.#context, sweepFor(options));
    });
  }

  stop(owner: string, options: StopOptions = {}): Promise<StopResult> {
    return this.#calls.track(() => {
      checkOwner(owner);
      expect.fields(options, "options", ["drain", "signal"]);
      expect.flag(options.drain, "drain");
      expect.signal(options.signal);
      const key = { workspace: this.#context.workspace, owner };
      if (!options.drain) return stopOwner(accessTo(this.#context), key);
      return withSignals([options.signal, this.#calls.closing], undefined, (signal) =>
        drainOwner(this.#context, key, signal),
      );
    });
  }

  on<Name extends keyof GateEvents>(name: Name, listener: (event: GateEvents[Name]) => void): () => void {
    this.#calls.requireOpen();
    return this.#context.events.on(name, listener);
  }

  owners(only?: string): Promise<OwnerStatus[]> {
    return this.#calls.track(() => {
      if (only !== undefined) checkOwner(only);
      return ownerStatuses(this.#context.store, this.#context.workspace, only);
    });
  }

  doctor(): Promise<Diagnosis[]> {
    return this.#calls.track(() =>
      doctor({ ...this.#context, check: () => this.#check({ argv: ["true"] }) }),
    );
  }

  close(): Promise<void> {
    this.#context.events.stopWatching();
    this.#closed ??= this.#calls.close().then(() => closeRuntime(this.#context, this.#context.routes));
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #check(request: Request | FileRequest): Promise<CheckResult> {
    return checkResult(await pipeline(this.#context, request, { method: "check" }));
  }

  #answer(id: string, reply: Reply): Promise<void> {
    const { store, workspace, secrets } = this.#context;
    const { via, by = reply.by } = this.#approver;
    return recordAnswer(store, { id, workspace, via, secrets }, { ...reply, by });
  }

  /** The call counts as in flight until its record is written, even if its caller was answered earlier. */
  #send(request: Request, caller: Caller): Promise<unknown> {
    return this.#calls.track(() => pipeline(this.#context, request, caller));
  }

  #review(id: string, state: Review["state"]): Promise<HeldChange> {
    checkId(id);
    return reviewHeld(this.#context, { id, workspace: this.#context.workspace, state, ...this.#approver });
  }

  get #approver(): Omit<Approver, "uid"> {
    return this.#token === undefined ? { via: "library" } : { via: "service", by: this.#token };
  }
}
