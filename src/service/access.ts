// What a token may do and see. Every route's answer passes `serialise`.
import { type ErrorCode, messageOf, SallyportError } from "../errors.js";
import type { Fault } from "./frames.js";
import type { Token } from "./tokens.js";

/** Each names a setting, or says how to be asked less, and agents follow such hints. */
const FOR_OPERATORS: ReadonlyMap<string, null | undefined> = new Map([
  ["remedy", undefined],
  ["unrecorded", undefined],
  ["always", undefined],
  ["suggestedRule", null],
]);

/** An error with another code is about the policy or the state, and its message is for the operator. */
export const CLIENT_STATUS: Readonly<Partial<Record<ErrorCode, number>>> = {
  "invalid-options": 400,
  "invalid-request": 400,
  unauthorized: 401,
  forbidden: 403,
  "not-found": 404,
  "too-slow": 408,
  "not-grantable": 409,
  "held-conflict": 409,
  "key-in-use": 409,
  "too-large": 413,
  "key-reused": 422,
  unavailable: 503,
};

export function serialise({ role }: Token, value: unknown): string {
  if (role === "approver") return JSON.stringify(value ?? null);
  return JSON.stringify(value ?? null, (key, child) =>
    FOR_OPERATORS.has(key) ? FOR_OPERATORS.get(key) : child,
  );
}

export function faultFor(token: Token | null, error: unknown, log: (line: string) => void): Fault {
  const code = error instanceof SallyportError ? error.code : "internal-error";
  if (code === "gate-closed") return { code: "unavailable", message: "The service is shutting down." };
  if (code in CLIENT_STATUS) return { code, message: messageOf(error) };
  log(`${code}: ${messageOf(error)}`);
  const isOperator = token?.role === "approver";
  return {
    code,
    message: isOperator ? messageOf(error) : "Sallyport failed, and has told its operator why.",
  };
}

export function requireApprover({ role }: Token, what: string): void {
  if (role !== "approver") throw new SallyportError("forbidden", `${what} needs an approver's token.`);
}

export function isFor({ owners }: Token, owner: string | null | undefined): boolean {
  const covers = (tied: string): boolean =>
    tied.endsWith("*") ? owner?.startsWith(tied.slice(0, -1)) === true : tied === owner;
  return owners.length === 0 || owners.some(covers);
}

export function ownOf<Owned extends { readonly owner: string | null }>(
  token: Token,
  all: readonly Owned[],
): Owned[] {
  return all.filter(({ owner }) => isFor(token, owner));
}

/** The owner that a request runs for. */
export function ownerFor<Named extends string | undefined>(token: Token, named: Named): Named | string {
  const [only, more] = token.owners;
  if (named === undefined && only !== undefined && more === undefined && !only.endsWith("*")) return only;
  if (isFor(token, named)) return named;
  throw new SallyportError("forbidden", `owner: this token is only for ${token.owners.join(", ")}.`);
}
