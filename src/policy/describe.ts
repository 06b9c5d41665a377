import { printable, shortened } from "../printable.js";

const MAX_SHOWN_LENGTH = 80;

/** A value as an error message shows it: short, and harmless on a terminal. */
export function describe(value: unknown): string {
  if (typeof value === "string") return printable(JSON.stringify(shortened(value, MAX_SHOWN_LENGTH)));
  if (value === undefined) return "nothing";
  if (Array.isArray(value)) return value.length === 0 ? "an empty list" : `a list of ${value.length}`;
  if (value instanceof Date) return "a date";
  if (isTable(value)) return "a table";
  if (typeof value === "function") return "a function";
  if (typeof value === "object" && value !== null) return `an instance of ${value.constructor?.name}`;
  return String(value);
}

/** A plain object, from any realm. A Date, Map or Promise would pass for an empty table. */
export function isTable(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
