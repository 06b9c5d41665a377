import { Readable } from "node:stream";
import { known } from "../machine/context.js";
import type { RequestFlow } from "../machine/drive.js";
import type { Notice } from "../machine/outcome.js";
import type { Plan } from "../machine/plan.js";
import { onAbort } from "../signals.js";
import type { Backend, LaunchContext, Sandbox } from "../spawn/backend.js";
import { buildSandbox } from "../spawn/registry.js";
import type { RequestKey } from "../store/entries.js";
import { recordHolder } from "../store/transactions/instances.js";
import { recordRoot, rememberCwd } from "../store/transactions/requests.js";
import { type ViewWatch, watchView } from "../view/watch.js";
import { withoutCwdReport } from "./carried-cwd.js";
import { freeRetired, sweepInstances } from "./instances.js";
import { KILLED, KILLED_UNSTARTED, launchFailure, ordered } from "./outcomes.js";
import { NO_OUTPUT, recordOutcome } from "./record.js";
import { RefusedHosts } from "./refused-hosts.js";
import type { Runtime } from "./runtime.js";
import { type Supervision, Supervisor } from "./supervise.js";
import type { Captured, Handle, RunResult } from "./types.js";

/** An admitted request, as its gate or its keeper holds it. */
export interface Admitted extends Pick<Supervision, "request" | "streamed"> {
  readonly flow: RequestFlow;
  readonly key: RequestKey;
  readonly backend: Backend;
  readonly signal: AbortSignal;
  /** Takes the output of a job. It has had all of it before the outcome is recorded. */
  readonly archive?: { write(chunk: Buffer): void; finish(captured: Captured): Notice[] };
}

export type Streams = Pick<Handle, "stdin" | "stdout" | "stderr" | "resize">;

export function noStreams(): Streams {
  const empty = (): Readable => Readable.from([], { objectMode: false });
  return { stdin: null, stdout: empty(), stderr: empty(), resize: () => {} };
}

/** The last steps of the pipeline. Each tells the machine how it went, and none throws for the command's sake. */
export class RunningEntry {
  readonly #runtime: Runtime;
  readonly #admitted: Admitted;
  readonly #plan: Plan;
  readonly #refusedHosts: RefusedHosts;
  /** Its reason is the notice of a protection that was lost. */
  readonly #lost: AbortController = new AbortController();
  #watch: ViewWatch | undefined;
  #sandbox: Sandbox | undefined;
  #supervisor: Supervisor | undefined;
  #sweep: Promise<void> | undefined;
  #captured: Captured = NO_OUTPUT;
  #endedIn: string | undefined;

  constructor(runtime: Runtime, admitted: Admitted) {
    this.#runtime = runtime;
    this.#admitted = admitted;
    this.#plan = known(admitted.flow.context, "plan");
    this.#refusedHosts = new RefusedHosts(runtime, admitted.key, this.#plan.invocation);
  }

  async prepare(): Promise<void> {
    const { flow, backend, key } = this.#admitted;
    const { id, workspace, owner } = key;
    const { mode, view, unprotected } = this.#plan;
    try {
      if (owner !== null && mode === "fresh-instance")
        await freeRetired(this.#runtime, { workspace, owner }, id);
      this.#watch = watchView(view, (notice) => this.#lost.abort(notice), unprotected);
      this.#sandbox = await buildSandbox(
        backend,
        known(flow.context, "admission"),
        await this.#launchContext(),
      );
    } catch (error) {
      this.#failLaunch(error);
    }
  }

  async execute(): Promise<void> {
    const { flow, signal } = this.#admitted;
    try {
      if (this.#sandbox === undefined || this.#watch === undefined) throw new Error("no sandbox was built");
      if (signal.aborted) {
        await this.#sandbox.discard();
        this.#watch.finish("");
        return flow.send({ type: "NOT_LAUNCHED", outcome: KILLED_UNSTARTED });
      }
      const launched = await this.#sandbox.start();
      const onCwd = (cwd: string): void => {
        this.#endedIn = cwd;
      };
      const stderr = this.#plan.invocation.reportsCwd
        ? withoutCwdReport(launched.stderr, onCwd)
        : launched.stderr;
      this.#supervisor = new Supervisor(
        { ...this.#admitted, plan: this.#plan },
        { ...launched, stderr },
        this.#watch.finish,
      );
      flow.send({ type: "LAUNCHED" });
    } catch (error) {
      this.#failLaunch(error);
    }
  }

  /** Waits until no process of the entry is left. It ends them on an abort, an order or a lost protection. */
  async supervise(onStarted: (streams: Streams) => void): Promise<void> {
    const { flow, key, request, signal, archive } = this.#admitted;
    const { store, orders } = this.#runtime;
    const supervisor = this.#supervisor;
    if (supervisor === undefined) throw new Error("The command was not started.");
    const { stdout, stderr, launched } = supervisor;
    const lost = this.#lost.signal;
    const stops = [
      onAbort(signal, () => supervisor.interrupt(KILLED)),
      onAbort(lost, () =>
        supervisor.interrupt({ ...lost.reason, status: "killed", code: "protection-lost" }, 0),
      ),
    ];
    if (key.owner !== null || this.#plan.background)
      stops.push(orders.listen(key.id, (order) => supervisor.interrupt(ordered(order))));
    if (archive) for (const source of [launched.stdout, launched.stderr]) source.on("data", archive.write);
    launched.root.then((root) => root && recordRoot(store, key.id, root)).catch(() => {});
    if (this.#plan.instance?.id === key.id) this.#sweep = sweepInstances(this.#runtime).catch(() => {});
    onStarted({
      stdin: request.stdin === "handle" ? launched.stdin : null,
      stdout: stdout.stream ?? launched.stdout,
      stderr: stderr.stream ?? launched.stderr,
      resize: launched.resize,
    });

    const outcome = await supervisor.outcome;
    for (const stop of stops) stop();
    const truncated = stdout.capture.truncated || stderr.capture.truncated;
    this.#captured = { stdout: stdout.capture.text(), stderr: stderr.capture.text(), truncated };
    const notices = [...outcome.notices, ...(archive?.finish(this.#captured) ?? [])];
    flow.send({ type: "ENDED", outcome: this.#refusedHosts.explain({ ...outcome, notices }) });
  }

  async record(): Promise<RunResult> {
    const cwd = this.#endedIn;
    // If this fails, the next command starts where this one did.
    if (cwd?.startsWith("/") && cwd !== this.#plan.cwd)
      rememberCwd(this.#runtime.store, this.#admitted.key, cwd).catch(() => {});
    const result = await recordOutcome(this.#runtime, this.#admitted);
    await this.#sweep;
    return { ...result, ...this.#captured, ...(cwd !== undefined && { cwd }) };
  }

  #failLaunch(error: unknown): void {
    this.#watch?.finish("");
    this.#admitted.flow.send({ type: "NOT_LAUNCHED", outcome: launchFailure(error) });
  }

  /** If the instance was replaced meanwhile, the backend sees that the holder is of another generation. */
  async #launchContext(): Promise<LaunchContext> {
    const { store } = this.#runtime;
    const { id, workspace, owner } = this.#admitted.key;
    // A one-off owner has no instance to join or to record.
    const key = { workspace, owner: owner ?? "" };
    const isJoining = this.#plan.mode === "occupied-container";
    return {
      lease: store.leases.own().descriptor,
      holder: isJoining
        ? await store.database.reading(() => store.owners.find(key).instance?.kept?.holder ?? null)
        : null,
      recordHolder: (holder) => recordHolder(store, key, id, holder),
      onRefusedHost: (refusal) => this.#refusedHosts.add(refusal),
    };
  }
}
