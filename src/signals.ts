import { timeLimit } from "./time-limit.js";

/** How long an aborted call still waits for its record to be written. */
const ABORT_GRACE_MS: number = 500;

/** One real listener serves each signal: Node warns of a leak when many requests share one. */
const listeners: WeakMap<AbortSignal, Set<() => void>> = new WeakMap();

function tellListeners(this: AbortSignal): void {
  for (const listener of listeners.get(this) ?? []) listener();
}

/** Calls `listener` when `signal` aborts, or at once if it has. Returns what stops listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  if (signal === undefined || signal.aborted) return () => {};
  const all = listeners.get(signal) ?? new Set();
  listeners.set(signal, all.add(listener));
  signal.addEventListener("abort", tellListeners);
  return () => {
    if (all.delete(listener) && all.size === 0) signal.removeEventListener("abort", tellListeners);
  };
}

/** Like `onAbort`, after a short grace. */
export function afterAbort(signal: AbortSignal, listener: () => void): () => void {
  let cancel = (): void => {};
  const stop = onAbort(signal, () => {
    cancel = timeLimit(ABORT_GRACE_MS, listener);
  });
  return () => {
    stop();
    cancel();
  };
}

/** Runs `work` with one signal that aborts with any of `signals`, after `timeoutMs`, or once `work` is over. */
export async function withSignals<Value>(
  signals: readonly (AbortSignal | undefined)[],
  timeoutMs: number | undefined,
  work: (either: AbortSignal) => Promise<Value>,
): Promise<Value> {
  const either = new AbortController();
  const limit = timeoutMs === undefined ? undefined : setTimeout(() => either.abort(), timeoutMs);
  const stops = signals.map((signal) => onAbort(signal, () => either.abort()));
  try {
    return await work(either.signal);
  } finally {
    clearTimeout(limit);
    for (const stop of stops) stop();
    either.abort();
  }
}
