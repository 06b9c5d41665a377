import { constants } from "node:os";
import { getSystemErrorMap } from "node:util";

export type ErrorCode =
  | "invalid-options"
  | "invalid-request"
  | "invalid-policy"
  | "state-corrupt"
  | "state-full"
  | "state-locked"
  | "state-newer"
  | "state-unusable"
  | "not-found"
  | "gate-closed";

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

/** The `code` of a Node or SQLite error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  if (!(error instanceof Error && "code" in error)) return undefined;
  const code = String(error.code);
  return /^unknown/i.test(code) && "errno" in error ? (errnoName(-Number(error.errno)) ?? code) : code;
}

/** libuv has no name for some, such as `EDQUOT` and `EINPROGRESS`. */
export function errnoName(errno: number): string | undefined {
  return (
    getSystemErrorMap().get(-errno)?.[0] ??
    Object.entries(constants.errno).find(([, number]) => number === errno)?.[0]
  );
}
