import { setMaxListeners } from "node:events";
import { SallyportError } from "../errors.js";
import type { Cancellation } from "../runtime/cancellation.js";

/** Requests that one gate may have queued or running. */
const MAX_IN_FLIGHT: number = 16_384;

/** A gate's calls in progress, so that closing it can cut them short and wait for them. */
export class Calls {
  readonly #inFlight: Map<Promise<unknown>, Cancellation | null> = new Map();
  readonly #closer: AbortController = new AbortController();
  readonly closing: AbortSignal = this.#closer.signal;

  constructor() {
    setMaxListeners(0, this.closing);
  }

  async track<T>(work: () => Promise<T>, cancellation: Cancellation | null = null): Promise<T> {
    this.requireOpen();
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

  requireOpen(): void {
    if (this.closing.aborted) throw new SallyportError("gate-closed", "The gate is closed.");
  }

  async close(): Promise<void> {
    this.#closer.abort();
    for (const cancellation of this.#inFlight.values()) cancellation?.request();
    await Promise.allSettled(this.#inFlight.keys());
  }
}
