/** Runs `work` with one signal that aborts with any of `signals`, or after `timeoutMs`. No listener is left behind. */
export async function withSignals<Value>(
  signals: readonly (AbortSignal | undefined)[],
  timeoutMs: number | undefined,
  work: (either: AbortSignal) => Promise<Value>,
): Promise<Value> {
  const either = new AbortController();
  const abort = (): void => either.abort();
  const limit = timeoutMs === undefined ? undefined : setTimeout(abort, timeoutMs);
  for (const signal of signals) {
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
  }
  try {
    return await work(either.signal);
  } finally {
    clearTimeout(limit);
    for (const signal of signals) signal?.removeEventListener("abort", abort);
  }
}
