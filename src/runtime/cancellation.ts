const followers: WeakMap<AbortSignal, Set<Cancellation>> = new WeakMap();

/** The wish to end one request, whether it comes from its signal, its handle or the closing gate. */
export class Cancellation {
  #requested: boolean = false;
  #listener: (() => void) | null = null;
  #siblings: Set<Cancellation> | null = null;

  constructor(signal: AbortSignal | undefined) {
    if (signal === undefined) return;
    this.#requested = signal.aborted;
    this.#siblings = followersOf(signal).add(this);
  }

  get requested(): boolean {
    return this.#requested;
  }

  request(): void {
    this.#requested = true;
    this.#listener?.();
  }

  /** Replaces the last listener. It is called at once if the wish was already made. */
  listen(listener: () => void): void {
    this.#listener = listener;
    if (this.#requested) listener();
  }

  release(): void {
    this.#listener = null;
    this.#siblings?.delete(this);
  }
}

/** One listener for each signal: Node warns of a leak when many requests share one. */
function followersOf(signal: AbortSignal): Set<Cancellation> {
  const known = followers.get(signal);
  if (known !== undefined) return known;
  const cancellations = new Set<Cancellation>();
  followers.set(signal, cancellations);
  signal.addEventListener("abort", () => {
    for (const cancellation of cancellations) cancellation.request();
  });
  return cancellations;
}
