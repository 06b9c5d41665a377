export type ErrorCode =
  | "invalid-options"
  | "invalid-request"
  | "invalid-policy"
  | "state-corrupt"
  | "state-full"
  | "state-locked"
  | "state-newer"
  | "state-unusable"
  | "fleet-unusable"
  | "fleet-full"
  | "fleet-conflict"
  | "not-found"
  | "not-grantable"
  | "held-conflict"
  | "host-exhausted"
  | "gate-closed"
  | "internal-error"
  // The service's and its client's.
  | "unauthorized"
  | "forbidden"
  | "too-slow"
  | "too-large"
  | "key-in-use"
  | "key-reused"
  | "unavailable"
  | "unreachable"
  | "connection-lost";

/** Sallyport could not do its own job. A refusal is a result, never one of these. */
export class SallyportError extends Error {
  override readonly name: string = "SallyportError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For a look-up whose every failure means the same. */
export function orNull<Value>(attempt: () => Value): Value | null {
  try {
    return attempt();
  } catch {
    return null;
  }
}
