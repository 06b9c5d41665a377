import type { z } from "zod";
import { messageOf } from "../errors.js";
import { attach } from "./baseline/attach.js";
import { looserRules } from "./baseline/looser-rules.js";
import { merge } from "./baseline/merge.js";
import { isTable } from "./describe.js";
import { failedExamples } from "./examples.js";
import type { PolicyInput } from "./input.js";
import { parseJson } from "./json.js";
import type { Document, KeyLines } from "./key-lines.js";
import { normalise } from "./normalise.js";
import { invalidPolicy, type Problem } from "./problems.js";
import { keysSchema, policySchema } from "./schema.js";
import { parseToml } from "./toml.js";
import type { Baseline, Policy } from "./types.js";

/** Reads the file that `extends` names. `from` is the policy's own path, or `null` for an object. */
export type BaselineReader = (written: string, from: string | null) => Pick<Baseline, "path" | "text">;

interface Source extends Partial<Document> {
  /** `null` for an object. */
  readonly path: string | null;
}

/** Checks the text of the policy file at `path`. Without a reader, `extends` is an error. */
export function parsePolicyText(text: string, path: string, read?: BaselineReader): Policy {
  return check({ path, ...parseDocument(text, path) }, read);
}

/** The same, with the line on which each rule starts in its own file, in the rules' order, file rules last. */
export function parsePolicyWithLines(
  text: string,
  path: string,
  read?: BaselineReader,
): { policy: Policy; ruleLines: number[] } {
  const document = parseDocument(text, path);
  const policy = check({ path, ...document }, read);
  const { baseline } = policy;
  const files = [document, ...(baseline ? [parseDocument(baseline.text, baseline.path)] : [])].map(
    ({ value, locate }) => ({ input: value as PolicyInput, lines: locate() }),
  );
  // A baseline's rule that the policy repeats is listed once.
  const seen = new Set<string>();
  const isNew = (id: string | undefined): boolean => id === undefined || seen.size < seen.add(id).size;
  const ruleLines = (["rule", "file_rule"] as const).flatMap((key) =>
    files.flatMap(({ input, lines }) =>
      (input[key] ?? []).flatMap(({ id }, index) => (isNew(id) ? lines.lineOf([key, index]) : [])),
    ),
  );
  return { policy, ruleLines };
}

export function parsePolicyObject(value: unknown, read?: BaselineReader): Policy {
  return check({ path: null, value }, read);
}

/** No TOML document starts with a brace. */
export function parseDocument(text: string, path: string): Document {
  const isJson = /\.json$/i.test(path) || text.trimStart().startsWith("{");
  return isJson ? parseJson(text, path) : parseToml(text, path);
}

function check(source: Source, read?: BaselineReader): Policy {
  if (!isTable(source.value) || source.value.extends === undefined) return checkAlone(source).policy;
  const own = parseWith(keysSchema, source);
  const file = readBaseline(source, own.extends ?? "", read);
  const theirs = { path: file.path, ...parseDocument(file.text, file.path) };
  if (isTable(theirs.value) && theirs.value.extends !== undefined)
    refuse(theirs, [{ path: ["extends"], message: "a baseline cannot extend another file" }]);
  const baseline = checkAlone(theirs);

  const { merged, problems } = merge(own, baseline.input);
  const policy = normalise({ ...merged, rule: own.rule, file_rule: own.file_rule });
  refuse(source, [...problems, ...looserRules(policy, baseline.policy)]);
  // The policy's own entries come first in each merged list, so a problem's place is in its file.
  parseWith(policySchema, { ...source, value: merged });
  refuse(source, failedExamples(own, policy));
  return attach(policy, baseline.policy, { ...file, lendsRules: own.default === undefined });
}

function checkAlone(source: Source): { input: PolicyInput; policy: Policy } {
  const input = parseWith(policySchema, source);
  const policy = normalise(input);
  refuse(source, failedExamples(input, policy));
  return { input, policy };
}

function readBaseline(source: Source, written: string, read?: BaselineReader): ReturnType<BaselineReader> {
  try {
    if (read === undefined) throw new Error("no baseline can be read here");
    return read(written, source.path);
  } catch (error) {
    throw errorIn(source, [{ path: ["extends"], message: messageOf(error) }]);
  }
}

function parseWith(schema: z.ZodType<PolicyInput>, source: Source): PolicyInput {
  const result = schema.safeParse(source.value);
  if (!result.success) throw errorIn(source, result.error.issues);
  return result.data;
}

function refuse(source: Source, problems: readonly Problem[]): void {
  if (problems.length > 0) throw errorIn(source, problems);
}

function errorIn({ path, locate }: Source, problems: readonly Problem[]): Error {
  return located(path ?? "policy object", problems, locate);
}

/** The error for these problems, with the line of each if they come from a file. */
export function located(source: string, problems: readonly Problem[], locate?: () => KeyLines): Error {
  const lines = locate?.();
  return invalidPolicy(
    source,
    problems.map(({ path = [], message }) => ({ path, message, line: lines?.lineOf(path) })),
  );
}
