import { SallyportError } from "../errors.js";

/** Requests that one gate may have queued or running. */
const MAX_IN_FLIGHT: number = 16_384;

/** A gate's calls in progress, so that closing it can cut them short and wait for them. */
export class Calls {
  readonly #inFlight: Set<Promise<unknown>> = new Set();
  readonly #closer: AbortController = new AbortController();
  readonly closing: AbortSignal = this.#closer.signal;

  async track<T>(work: () => Promise<T>): Promise<T> {
    this.requireOpen();
    if (this.#inFlight.size >= MAX_IN_FLIGHT) {
      throw new SallyportError(
        "invalid-request",
        `This gate already has ${MAX_IN_FLIGHT} requests in progress.`,
      );
    }
    const call = work();
    this.#inFlight.add(call);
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
    await Promise.allSettled(this.#inFlight);
  }
}
