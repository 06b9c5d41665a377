import { Readable } from "node:stream";
import { doctor } from "../doctor/doctor.js";
import { SallyportError } from "../errors.js";
import { Expectations } from "../expect.js";
import type { TerminalSize } from "../machine/inputs.js";
import { Cancellation } from "../runtime/cancellation.js";
import type { Started } from "../runtime/entry.js";
import { holdErrors } from "../runtime/input.js";
import { stopOwner } from "../runtime/instances/stop.js";
import { JobControl } from "../runtime/jobs/control.js";
import { resizeJob } from "../runtime/jobs/terminal.js";
import type {
  FollowOptions,
  Job,
  LogOptions,
  LogPage,
  SendOptions,
  WaitOptions,
} from "../runtime/jobs/types.js";
import { ownerStatuses } from "../runtime/owner-status.js";
import { withSignals } from "../signals.js";
import type { Approval } from "../store/approvals.js";
import { type Answering, answer, grantOf } from "./approval/answer.js";
import { Calls } from "./calls.js";
import { check } from "./check.js";
import { clearCaches } from "./clear-caches.js";
import { closeContext, type GateContext } from "./context.js";
import type { GateEvents } from "./events.js";
import { handleOfJob } from "./job-handle.js";
import { decline, propose } from "./propose.js";
import { type CheckedRequest, checkOwner, checkRequest, checkSize } from "./request.js";
import { seeThrough } from "./see-through.js";
import { Subscriptions } from "./subscriptions.js";
import type {
  CheckResult,
  Diagnosis,
  Gate,
  GrantOptions,
  Handle,
  OwnerStatus,
  Request,
  RunResult,
  StopOptions,
  StopResult,
} from "./types.js";

const MAX_REFERENCE_BYTES: number = 1024;
const expect: Expectations = new Expectations("invalid-options");

export class OpenGate implements Gate {
  readonly #site: GateContext;
  readonly #calls: Calls = new Calls();
  readonly #jobs: JobControl;
  readonly #subscriptions: Subscriptions;
  #closed: Promise<void> | null = null;

  constructor(site: GateContext) {
    this.#site = site;
    this.#subscriptions = new Subscriptions(site);
    this.#jobs = new JobControl(site, site.workspace, this.#calls.closing);
  }

  check(request: Request): Promise<CheckResult> {
    return this.#calls.track(() => check(this.#site, checkRequest(request)));
  }

  async run(request: Request): Promise<RunResult> {
    const checked = checkRequest(request);
    if (checked.stdin === "handle" && !checked.background)
      throw new SallyportError("invalid-request", "stdin: true needs start() or background.");
    return (await this.#enter(checked, new Cancellation(checked.signal), false)).result;
  }

  async start(request: Request): Promise<Handle> {
    const given = checkRequest(request);
    // A terminal is there to be typed into. A job's input is recorded, and has to be asked for.
    const isTyped = given.pty !== null && given.stdin === null && !given.background;
    const checked: CheckedRequest = isTyped ? { ...given, stdin: "handle" } : given;
    const cancellation = new Cancellation(checked.signal);
    const { stdout, stderr, ...started } = await this.#enter(checked, cancellation, true);
    const job = checked.background ? await started.result : null;
    if (job?.status === "running") return handleOfJob(this, job, checked.stdin === "handle");
    const empty = (): Readable => Readable.from([], { objectMode: false });
    return {
      ...started,
      stdout: stdout ?? empty(),
      stderr: stderr ?? empty(),
      kill: () => cancellation.request(),
    };
  }

  propose(request: Request, reference: string): Promise<Approval | null> {
    return this.#calls.track(() => {
      expect.text(reference, "reference", MAX_REFERENCE_BYTES);
      return propose(this.#site, this.#subscriptions.events, checkRequest(request), reference);
    });
  }

  decline(id: string): Promise<void> {
    return this.#calls.track(() => decline(this.#site, this.#answering(id)));
  }

  approvals(): Promise<Approval[]> {
    const { store, workspace } = this.#site;
    return this.#calls.track(() => store.database.reading(() => store.approvals.pending(workspace)));
  }

  approve(id: string, options: GrantOptions = {}): Promise<void> {
    return this.#calls.track(() => answer(this.#site.store, this.#answering(id), grantOf(options)));
  }

  deny(id: string): Promise<void> {
    return this.#calls.track(() => answer(this.#site.store, this.#answering(id), "denied"));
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
    return this.#calls.track(() => this.#jobs.kill(id));
  }

  send(id: string, input: string | Uint8Array, options: SendOptions = {}): Promise<void> {
    return this.#calls.track(() => {
      const { policy, standing } = this.#site.policy.current();
      return this.#jobs.send(id, input, options, standing === "pinned" ? policy.digest : null);
    });
  }

  resize(id: string, size: TerminalSize): Promise<void> {
    return this.#calls.track(() => resizeJob(this.#site, id, this.#site.workspace, checkSize(size)));
  }

  clearCaches(owner: string): Promise<void> {
    return this.#calls.track(() => clearCaches(this.#site, owner));
  }

  stop(owner: string, options: StopOptions = {}): Promise<StopResult> {
    return this.#calls.track(() => {
      checkOwner(owner);
      expect.fields(options, "options", ["drain", "signal"]);
      expect.flag(options.drain, "drain");
      expect.signal(options.signal);
      return withSignals([options.signal, this.#calls.closing], undefined, (signal) =>
        stopOwner(this.#site, { workspace: this.#site.workspace, owner }, options.drain ?? false, signal),
      );
    });
  }

  on<Name extends keyof GateEvents>(name: Name, listener: (event: GateEvents[Name]) => void): () => void {
    this.#calls.requireOpen();
    return this.#subscriptions.add(name, listener);
  }

  owners(only?: string): Promise<OwnerStatus[]> {
    return this.#calls.track(() => {
      if (only !== undefined) checkOwner(only);
      return ownerStatuses(this.#site, this.#site.workspace, only);
    });
  }

  doctor(): Promise<Diagnosis[]> {
    return this.#calls.track(() => doctor(this.#site));
  }

  close(): Promise<void> {
    this.#subscriptions.stopJobWatch();
    this.#closed ??= this.#calls.close().then(() => closeContext(this.#site));
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #answering(id: string): Answering {
    return { id, workspace: this.#site.workspace, via: "library" };
  }

  /** Resolves at the launch, while the call counts as in flight until the result. */
  #enter(request: CheckedRequest, cancellation: Cancellation, streamed: boolean): Promise<Started> {
    const releaseInput = holdErrors(request.stdin);
    return new Promise((resolve, reject) => {
      const onStarted = (started: Started): void => {
        if (request.background) this.#subscriptions.expectJobEnd();
        resolve(started);
      };
      this.#calls
        .track(
          () =>
            seeThrough(this.#site, this.#subscriptions.events, {
              request,
              cancellation,
              streamed,
              onStarted,
            }),
          cancellation,
        )
        .catch(reject)
        .finally(() => {
          cancellation.release();
          releaseInput();
        });
    });
  }
}
