import { messageOf, SallyportError } from "../errors.js";
import { digestOf } from "../policy/digest.js";
import type { RunResult } from "../runtime/types.js";
import { onAbort } from "../signals.js";
import { redactionKey } from "../store/key.js";
import { Sealer } from "../store/sealer.js";
import type { Store } from "../store/store.js";
import {
  claimKey,
  expireKeys,
  forgetKey,
  type KeyRow,
  keepResult,
} from "../store/transactions/request-keys.js";
import type { Metrics } from "./metrics.js";
import type { Exchange } from "./route.js";

const MAX_KEPT_OUTPUT: number = 4 * 1024 * 1024;
const EXPIRE_EVERY_MS: number = 600_000;
const EXPIRE_EVERY_BYTES: number = 8 * 1024 * 1024;
const OUTPUT_NOT_KEPT: RunResult["notices"][number] = {
  code: "output-not-kept",
  message: "This request has run before. That is its result, but its output was not kept.",
  remedy: "Use a new key to run it again.",
};

type Output = Pick<RunResult, "stdout" | "stderr" | "stdoutBase64" | "stderrBase64">;
type Result = Pick<RunResult, "id" | "notices" | "code"> & Partial<Output> & { readonly status: string };

/** A request that may start something. */
export interface Launch<Answer extends Result> {
  /** Only a request that is the same in this may share a key. */
  readonly body: unknown;
  start(): Promise<Answer>;
  /** It is a repeat, and the first request is still in progress. */
  join?(first: Exchange): void;
  /** Its answer goes on after its result, so a shutdown does not wait for that. */
  readonly isFollowed?: boolean;
  /** The result of a request whose service died before it had one. */
  abandoned(id: string): Answer;
}

interface Running {
  readonly request: string;
  readonly exchange: Exchange;
  readonly result: Promise<Result>;
}

/** Starts each key's request at most once, and knows what a shutdown must wait for. */
export class Launches {
  readonly #store: Store;
  readonly #sealer: Sealer;
  readonly #metrics: Metrics;
  readonly #log: (line: string) => void;
  readonly #running: Set<Promise<unknown>> = new Set();
  readonly #unsent: Set<Promise<unknown>> = new Set();
  readonly #byKey: Map<string, Running> = new Map();
  readonly #expiry: NodeJS.Timeout = setInterval(() => this.#expire(), EXPIRE_EVERY_MS).unref();
  #keptBytes: number = 0;
  isDraining: boolean = false;

  constructor(store: Store, metrics: Metrics, log: (line: string) => void) {
    this.#metrics = metrics;
    this.#store = store;
    this.#sealer = new Sealer(redactionKey(store.folder), "results");
    this.#log = log;
    this.#expire();
  }

  get count(): number {
    return this.#running.size;
  }

  async run<Answer extends Result>(exchange: Exchange, launch: Launch<Answer>): Promise<Answer> {
    const { token, call, path, context } = exchange;
    if (!launch.isFollowed) this.#unsent.add(call.answered);
    void call.answered.then(() => this.#unsent.delete(call.answered));
    if (exchange.key === undefined) return this.#track(() => this.#start(launch));
    const key = digestOf([context.workspace, token.name, exchange.key]);
    const request = this.#store.redactor.digest(digestOf([path, launch.body]));
    call.outliveClient();
    const running = this.#byKey.get(key);
    if (running !== undefined) {
      requireSame(running, request);
      exchange.markReplayed();
      onAbort(call.signal, () => running.exchange.call.cancel());
      launch.join?.(running.exchange);
      return running.result as Promise<Answer>;
    }
    const result = this.#track(async () => {
      const earlier = await claimKey(this.#store, { key, request, id: call.id });
      if (earlier === undefined) return this.#startOnce(key, launch);
      requireSame(earlier, request);
      const kept = this.#resultOf(earlier, launch);
      // What a dead service left running is ended and recorded before its client goes on.
      await context.recovery.run();
      exchange.markReplayed();
      return kept;
    });
    this.#byKey.set(key, { request, exchange, result });
    return result.finally(() => this.#byKey.delete(key));
  }

  /** Takes no more, and resolves once each has its result. */
  async drain(): Promise<void> {
    this.isDraining = true;
    clearInterval(this.#expiry);
    await Promise.allSettled(this.#running);
  }

  /** Resolves once those results have gone out. */
  async sent(): Promise<void> {
    await Promise.all(this.#unsent);
  }

  /** A shutdown refuses this work, or waits for it. */
  async track<Value>(work: () => Promise<Value>): Promise<Value> {
    this.#requireOpen();
    return this.#track(work);
  }

  #requireOpen(): void {
    if (this.isDraining)
      throw new SallyportError("unavailable", "The service is shutting down. Nothing was started.");
  }

  #track<Value>(work: () => Promise<Value>): Promise<Value> {
    const running = work().finally(() => this.#running.delete(running));
    this.#running.add(running);
    return running;
  }

  async #start<Answer extends Result>(launch: Launch<Answer>): Promise<Answer> {
    this.#requireOpen();
    const beganMs = performance.now();
    const result = await launch.start();
    // Once the answer is on its way.
    setImmediate((durationMs) => this.#metrics.observe(result, durationMs), performance.now() - beganMs);
    return result;
  }

  /** If a row cannot be written, its claim stays, and a repeat is told that the outcome is unknown. */
  async #startOnce<Answer extends Result>(key: string, launch: Launch<Answer>): Promise<Answer> {
    const unstored = (error: unknown): void =>
      this.#log(`A key's result was not stored: ${messageOf(error)}`);
    const result = await this.#start(launch).catch(async (error: unknown) => {
      // The gate throws its own errors only if it has started nothing.
      if (error instanceof SallyportError) await forgetKey(this.#store, key).catch(unstored);
      throw error;
    });
    await (result.status === "refused" ? forgetKey(this.#store, key) : this.#keep(key, result)).catch(
      unstored,
    );
    return result;
  }

  async #keep(key: string, { stdout, stderr, stdoutBase64, stderrBase64, ...rest }: Result): Promise<void> {
    const size = [stdout, stderr, stdoutBase64, stderrBase64].reduce(
      (sum, text) => sum + (text?.length ?? 0),
      0,
    );
    const isKept = size > 0 && size <= MAX_KEPT_OUTPUT;
    const output = isKept ? this.#sealer.seal({ stdout, stderr, stdoutBase64, stderrBase64 }) : null;
    const result = size > 0 ? { ...rest, hadOutput: true } : { ...rest, stdout, stderr };
    await keepResult(this.#store, key, this.#sealer.seal(result), output);
    this.#keptBytes += output?.length ?? 0;
    if (this.#keptBytes > EXPIRE_EVERY_BYTES) this.#expire();
  }

  #resultOf<Answer extends Result>(row: KeyRow, launch: Launch<Answer>): Answer {
    const { leases } = this.#store;
    if (row.result === null && row.lease !== leases.own().name && leases.isHeld(row.lease))
      throw new SallyportError(
        "key-in-use",
        "Another service is running this key's request. Send it again later.",
      );
    const stored = this.#sealer.open<Answer & { hadOutput?: true }>(row.result);
    if (stored === null) return launch.abandoned(row.id);
    const { hadOutput, ...result } = stored;
    const lost = { stdout: "", stderr: "", truncated: true, notices: [...result.notices, OUTPUT_NOT_KEPT] };
    return {
      ...result,
      ...(hadOutput && (this.#sealer.open<Output>(row.output) ?? lost)),
    } as Result as Answer;
  }

  #expire(): void {
    this.#keptBytes = 0;
    expireKeys(this.#store).catch((error: unknown) =>
      this.#log(`Old keys were not removed: ${messageOf(error)}`),
    );
  }
}

function requireSame(earlier: { readonly request: string }, request: string): void {
  if (earlier.request !== request)
    throw new SallyportError(
      "key-reused",
      "This Idempotency-Key came with another request. Use a new key for each.",
    );
}
