import { resolve } from "node:path";
import { expect } from "../expect.js";
import { MAX_PATH_BYTES } from "../paths.js";
import { decode } from "../policy/decode.js";
import type { PolicyInput } from "../policy/input.js";
import type { Policy } from "../policy/types.js";
import { defaultStateFolder } from "../store/folder.js";
import { readBaseline, readPolicySource } from "../store/policy-source.js";
import { CHOICES } from "./record.js";
import type { LogFilter, ProgressOptions } from "./types.js";

export const FILTER_FIELDS: readonly (keyof LogFilter)[] = [
  "owner",
  "workspace",
  "since",
  "until",
  "mode",
  "decision",
  "rule",
];

/** Checks the fields that several calls share. `known` are this call's, besides `onProgress`. */
export function checkOptions(options: LogFilter & ProgressOptions, known: readonly string[]): void {
  expect.fields(options, "options", [...known, "onProgress"]);
  expect.callback(options.onProgress, "onProgress");
  for (const field of ["owner", "workspace", "rule"] as const) {
    if (options[field] !== undefined) expect.text(options[field], field, MAX_PATH_BYTES);
  }
  for (const field of ["since", "until"] as const)
    if (options[field] !== undefined) checkDate(options[field], field);
  for (const field of ["mode", "decision"] as const) {
    const value = options[field];
    const choices: readonly string[] = CHOICES[field];
    expect.that(value === undefined || choices.includes(value), field, `one of ${choices.join(", ")}`, value);
  }
}

/** Checks the options of `verify`, and gives the head. */
export function checkHead(
  options: ProgressOptions & { readonly head?: string | undefined },
): string | undefined {
  checkOptions(options, ["head"]);
  const { head } = options;
  expect.that(head === undefined || /^[0-9a-f]{64}$/i.test(head), "head", "64 hexadecimal digits", head);
  return head?.toLowerCase();
}

export function checkDate(value: unknown, field: string): asserts value is Date {
  expect.that(value instanceof Date && !Number.isNaN(value.getTime()), field, "a valid Date", value);
}

export function stateFolder(state: string = defaultStateFolder()): string {
  expect.text(state, "state", MAX_PATH_BYTES);
  expect.that(state !== "", "state", "a folder's path", state);
  return resolve(state);
}

/** Reads a policy without pinning it. */
export async function loadPolicy(policy: string | PolicyInput): Promise<Policy> {
  const { parsePolicyObject, parsePolicyText } = await import("../policy/parse.js");
  if (typeof policy !== "string") return parsePolicyObject(policy, readBaseline);
  const path = resolve(policy);
  return parsePolicyText(decode(readPolicySource(path), path), path, readBaseline);
}
