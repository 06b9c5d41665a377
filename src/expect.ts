import { type ErrorCode, SallyportError } from "./errors.js";
import { printable } from "./printable.js";

/** Checks what a caller passed. A complaint names the field, what was expected and what kind of thing came. */
export class Expectations {
  readonly #code: ErrorCode;

  constructor(code: ErrorCode) {
    this.#code = code;
  }

  that(holds: boolean, field: string, expected: string, value: unknown): asserts holds {
    if (!holds) throw this.error(`${field}: expected ${expected}, got ${kindOf(value)}.`);
  }

  /** A misspelt `timeoutMs` must not mean no timeout. */
  fields(value: unknown, what: string, known: readonly string[]): asserts value is object {
    this.that(typeof value === "object" && value !== null && !Array.isArray(value), what, "an object", value);
    for (const [field, given] of Object.entries(value)) {
      if (given === undefined || known.includes(field)) continue;
      throw this.error(
        `${what}: unknown field "${printable(field.slice(0, 80))}"; expected ${known.join(", ")}.`,
      );
    }
  }

  /** Text that reaches the kernel exactly as it was judged. */
  text(value: unknown, field: string, maxBytes: number): asserts value is string {
    this.that(typeof value === "string", field, "a string", value);
    const bytes = Buffer.byteLength(value);
    if (bytes > maxBytes)
      throw this.error(`${field}: too large, at ${bytes} bytes; the limit is ${maxBytes}.`);
    if (value.includes("\0")) throw this.error(`${field}: holds a NUL byte.`);
    if (/\p{Cs}/u.test(value)) throw this.error(`${field}: holds half a surrogate pair.`);
  }

  integer(value: unknown, field: string, min: number, max: number): asserts value is number {
    const fits = typeof value === "number" && Number.isInteger(value) && value >= min && value <= max;
    this.that(fits, field, `a whole number from ${min} to ${max}`, value);
  }

  callback(value: unknown, field: string): void {
    this.that(value === undefined || typeof value === "function", field, "a function", value);
  }

  flag(value: unknown, field: string): asserts value is boolean | undefined {
    this.that(value === undefined || typeof value === "boolean", field, "true or false", value);
  }

  signal(value: unknown): asserts value is AbortSignal | undefined {
    this.that(value === undefined || value instanceof AbortSignal, "signal", "an AbortSignal", value);
  }

  error(message: string): SallyportError {
    return new SallyportError(this.#code, message);
  }
}

/** For the options of any public call. A request has a code of its own. */
export const expect: Expectations = new Expectations("invalid-options");

/** Never the text itself, which may hold a credential. */
function kindOf(value: unknown): string {
  if (typeof value === "string") return value === "" ? "an empty string" : "another string";
  if (Array.isArray(value)) return value.length === 0 ? "an empty array" : `an array of ${value.length}`;
  if (typeof value === "function") return "a function";
  return typeof value === "object" && value !== null ? "an object" : String(value);
}
