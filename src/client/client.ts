import { Readable } from "node:stream";
import type { Diagnosis } from "../doctor/types.js";
import { expect } from "../expect.js";
import { Calls } from "../gate/calls.js";
import type { GateEvents } from "../gate/events.js";
import type { FileRequest } from "../gate/file-types.js";
import { CANNOT_APPROVE } from "../gate/symbols.js";
import type { AnswerOptions, CheckResult, GrantOptions, Request, StopOptions } from "../gate/types.js";
import type { TerminalSize } from "../machine/inputs.js";
import type { GcOptions, GcResult } from "../runtime/expiry/sweep.js";
import { holdErrors } from "../runtime/input.js";
import { describeGap } from "../runtime/jobs/gaps.js";
import type * as Runtime from "../runtime/types.js";
import type { FileAnswer } from "../service/schemas/results.js";
import { onAbort, withSignals } from "../signals.js";
import type { Approval } from "../store/approvals.js";
import type { StandingGrant } from "../store/grants.js";
import { type Encoded, encode, query, step, textOrBytes } from "./encode.js";
import { RemoteEvents } from "./events.js";
import { handleOf, type Started } from "./handle.js";
import { ANSWER_WITHIN_MS, lost, type Sending, type Transport } from "./transport.js";
import type { Keyed, RemoteFiles, RemoteGate } from "./types.js";

/** Each method is one route of the service. */
export class Client implements RemoteGate {
  readonly [CANNOT_APPROVE]: boolean;
  readonly files: RemoteFiles;
  readonly #transport: Transport;
  readonly #token: string;
  /** Without an approver's it is the agent's, and the service says what that may not do. */
  readonly #approverToken: string;
  readonly #calls: Calls = new Calls();
  readonly #events: RemoteEvents;
  #lastSent: Promise<unknown> = Promise.resolve();

  constructor(transport: Transport, token: string, approverToken: string | undefined) {
    this[CANNOT_APPROVE] = approverToken === undefined;
    this.#transport = transport;
    this.#token = token;
    this.#approverToken = approverToken ?? token;
    this.#events = new RemoteEvents((drop) => transport.frames("/v1/events", { token, drop }));
    const operations = ["read", "write", "edit", "list", "search", "remove"];
    const methods = operations.map((name) => [name, (request: FileRequest) => this.#onFile(name, request)]);
    this.files = Object.fromEntries(methods);
  }

  async check(request: Request | FileRequest): Promise<CheckResult> {
    return this.#cancellable("/v1/check", encode(request, "check"));
  }

  async run(request: Request & Keyed): Promise<Runtime.RunResult> {
    const encoded = encode(request, "run");
    if (!(request.stdin instanceof Readable)) return this.#cancellable("/v1/run", encoded);
    const { stdout, stderr, result } = await this.start(request);
    for (const stream of [stdout, stderr]) stream.resume();
    return result;
  }

  async start(request: Request & Keyed): Promise<Runtime.Handle> {
    const { body, key, signal } = encode(request, "start");
    const [token, transport, { closing }] = [this.#token, this.#transport, this.#calls];
    const killed = new AbortController();
    const kill = (): void => killed.abort();
    const steer: Started["steer"] = (id, action, given) =>
      transport.json(`/v1/calls/${id}/${action}`, { token, body: given, mayWait: true });
    const follow = async (started: (handle: Runtime.Handle) => void): Promise<void> => {
      const stops = [onAbort(signal, kill), onAbort(closing, kill)];
      const release = holdErrors(request.stdin instanceof Readable ? request.stdin : null);
      try {
        await this.#events.listening;
        const drop = request.background ? closing : undefined;
        const frames = transport.frames("/v1/start", { token, body, key, cancel: killed.signal, drop });
        const handle = await handleOf({ request, frames, kill, steer });
        // Once a job runs, only `kill` ends it.
        if (request.background) for (const stop of stops) stop();
        started(handle);
        await handle.result;
      } finally {
        for (const stop of [...stops, release]) stop();
      }
    };
    return new Promise((resolve, reject) => this.#calls.track(() => follow(resolve)).catch(reject));
  }

  async propose(request: Request | FileRequest, reference: string): Promise<Approval | null> {
    const { body, signal } = encode(request, "propose");
    return this.#cancellable("/v1/propose", { body: { request: body, reference }, signal });
  }

  async decline(id: string, options: AnswerOptions = {}): Promise<void> {
    await this.#asApprover(`/v1/approvals/${step(id)}/decline`, options);
  }

  approvals(): Promise<Approval[]> {
    return this.#asApprover("/v1/approvals");
  }

  async approve(id: string, options: GrantOptions = {}): Promise<void> {
    await this.#asApprover(`/v1/approvals/${step(id)}/approve`, options);
  }

  async deny(id: string, options: AnswerOptions = {}): Promise<void> {
    await this.#asApprover(`/v1/approvals/${step(id)}/deny`, options);
  }

  grants(): Promise<StandingGrant[]> {
    return this.#asApprover("/v1/grants");
  }

  async changes(id: string, options: Runtime.ChangesOptions = {}): Promise<Runtime.ChangesResult> {
    return this.#asApprover(`/v1/entries/${step(id)}/changes${query(options)}`);
  }

  async undo(id: string, options: Runtime.UndoOptions = {}): Promise<Runtime.UndoResult> {
    return this.#asApprover(`/v1/entries/${step(id)}/undo`, options);
  }

  held(options: Runtime.ChangesOptions = {}): Promise<Runtime.HeldChange[]> {
    return this.#asApprover(`/v1/held${query(options)}`);
  }

  async accept(id: string): Promise<Runtime.HeldChange> {
    return this.#asApprover(`/v1/held/${step(id)}/accept`, {});
  }

  async discard(id: string): Promise<Runtime.HeldChange> {
    return this.#asApprover(`/v1/held/${step(id)}/discard`, {});
  }

  jobs(): Promise<Runtime.Job[]> {
    return this.#send("/v1/jobs");
  }

  async logs(id: string, options: Runtime.LogOptions = {}): Promise<Runtime.LogPage> {
    return this.#send(`/v1/jobs/${step(id)}/logs${query(options)}`);
  }

  async *follow(id: string, options: Runtime.FollowOptions = {}): AsyncGenerator<Buffer> {
    this.#calls.requireOpen();
    const warn = (gap: Runtime.LogGap): void =>
      process.emitWarning(`Job ${id}: ${describeGap(gap)}`, "Sallyport");
    const { signal, onGap = warn, ...rest } = options;
    const dropped = new AbortController();
    const stops = [signal, this.#calls.closing].map((each) => onAbort(each, () => dropped.abort()));
    const path = `/v1/jobs/${step(id)}/follow${query(rest)}`;
    try {
      let hasEnded = false;
      for await (const frame of this.#transport.frames(path, { token: this.#token, drop: dropped.signal })) {
        if (frame.type === "stdout") yield Buffer.from(frame.base64, "base64");
        if (frame.type === "gap") onGap(frame.gap);
        hasEnded = frame.type === "end";
      }
      if (!hasEnded) throw lost("it ended early");
    } catch (error) {
      if (!dropped.signal.aborted) throw error;
    } finally {
      for (const stop of stops) stop();
    }
  }

  async wait(id: string, { signal, ...body }: Runtime.WaitOptions = {}): Promise<Runtime.RunResult> {
    return this.#cancellable(`/v1/jobs/${step(id)}/wait`, { body, signal });
  }

  async kill(id: string): Promise<Runtime.RunResult> {
    return this.#send(`/v1/jobs/${step(id)}/kill`, { body: {} });
  }

  async send(id: string, input: string | Uint8Array, options: Runtime.SendOptions = {}): Promise<void> {
    expect.that(
      typeof input === "string" || input instanceof Uint8Array,
      "input",
      "a string or bytes",
      input,
    );
    const [path, body] = [`/v1/jobs/${step(id)}/send`, { ...options, ...textOrBytes("input", input) }];
    // Two connections keep no order.
    const sent = this.#lastSent.then(() => this.#send(path, { body }));
    this.#lastSent = sent.catch(() => {});
    await sent;
  }

  async resize(id: string, size: TerminalSize): Promise<void> {
    await this.#send(`/v1/jobs/${step(id)}/resize`, { body: size });
  }

  async clearCaches(owner: string): Promise<void> {
    await this.#send("/v1/owners/clear-caches", { body: { owner } });
  }

  gc(options: GcOptions = {}): Promise<GcResult> {
    return this.#asApprover("/v1/gc", options);
  }

  stop(owner: string, { signal, ...options }: StopOptions = {}): Promise<Runtime.StopResult> {
    return this.#cancellable("/v1/owners/stop", { body: { ...options, owner }, signal });
  }

  on<Name extends keyof GateEvents>(name: Name, listener: (event: GateEvents[Name]) => void): () => void {
    this.#calls.requireOpen();
    return this.#events.on(name, listener);
  }

  owners(only?: string): Promise<Runtime.OwnerStatus[]> {
    return this.#send(`/v1/owners${query({ owner: only })}`);
  }

  doctor(): Promise<Diagnosis[]> {
    return this.#asApprover("/v1/doctor");
  }

  async close(): Promise<void> {
    this.#events.close();
    // A service that does not answer must not keep its client.
    const limit = setTimeout(() => this.#transport.close(), ANSWER_WITHIN_MS);
    await this.#calls.close();
    clearTimeout(limit);
    this.#transport.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #onFile(operation: string, request: FileRequest): Promise<object> {
    const { contentBase64, ...result } = await this.#cancellable<FileAnswer>(
      `/v1/files/${operation}`,
      encode({ ...request, operation } as FileRequest, "file"),
    );
    return contentBase64 === undefined
      ? result
      : { ...result, content: Buffer.from(contentBase64, "base64") };
  }

  #cancellable<Value>(path: string, { body, key, signal }: Partial<Encoded>): Promise<Value> {
    expect.signal(signal);
    if (signal === undefined) return this.#send(path, { body, key, cancel: this.#calls.closing });
    return withSignals([signal, this.#calls.closing], undefined, (cancel) =>
      this.#send(path, { body, key, cancel }),
    );
  }

  #asApprover<Value>(path: string, body?: object): Promise<Value> {
    return this.#send(path, { token: this.#approverToken, body });
  }

  #send<Value>(path: string, sending: Partial<Sending> = {}): Promise<Value> {
    return this.#calls.track(async () => {
      await this.#events.listening;
      return this.#transport.json<Value>(path, { token: this.#token, ...sending });
    });
  }
}
