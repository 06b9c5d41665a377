import { SallyportError } from "../errors.js";
import { describe } from "./describe.js";

const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** 24 days. A timer set beyond 2^31 - 1 ms, which is 24.8 days, fires at once. */
export const MAX_DURATION_MS: number = 576 * 3_600_000;
export const DURATION_FORM: string = 'a duration from "1ms" to "576h", such as "500ms", "30s", "10m" or "2h"';

/** Milliseconds. Throws `invalid-options` for text that is no duration. */
export function parseDuration(text: string): number {
  const durationMs = durationMsOf(text);
  if (durationMs !== null) return durationMs;
  throw new SallyportError("invalid-options", `expected ${DURATION_FORM}, got ${describe(text)}`);
}

export function durationMsOf(text: string): number | null {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?)(ms|s|m|h)$/.exec(text) ?? [];
  const durationMs = Number(amount) * (UNIT_MS[unit] ?? Number.NaN);
  return durationMs >= 1 && durationMs <= MAX_DURATION_MS ? Math.round(durationMs) : null;
}
