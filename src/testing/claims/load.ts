import { lstatSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { messageOf, SallyportError } from "../../errors.js";
import { expect } from "../../expect.js";
import { decode } from "../../policy/decode.js";
import type { PolicyInput } from "../../policy/input.js";
import type { Document } from "../../policy/key-lines.js";
import { located, parseDocument, parsePolicyObject, parsePolicyWithLines } from "../../policy/parse.js";
import type { Policy } from "../../policy/types.js";
import { readBaseline, readPolicySource } from "../../store/policy-source.js";
import { claimsSchema } from "./schema.js";
import type { Claim, Counterexample } from "./types.js";

const DEFAULT_NAMES: readonly string[] = ["sallyport.test.toml", "sallyport.test.json"];

export interface LoadedPolicy {
  readonly source: string;
  readonly policy: Policy;
  /** As written, with the rules' examples. */
  readonly input: PolicyInput;
  readonly ruleLines: readonly number[];
}

/** Nothing is pinned, so it does not matter who can write the file. */
export function loadPolicy(given: string | PolicyInput): LoadedPolicy {
  if (typeof given !== "string")
    return {
      source: "policy object",
      policy: parsePolicyObject(given, readBaseline),
      input: given,
      ruleLines: [],
    };
  const text = decode(readPolicySource(given), given);
  const checked = parsePolicyWithLines(text, given, readBaseline);
  return { source: given, ...checked, input: parseDocument(text, given).value as PolicyInput };
}

/** Where the rule starts. `file` is there if that is in the baseline. */
export function locateRule({ policy, ruleLines }: LoadedPolicy, id: string): Counterexample["rules"][number] {
  const all = [...policy.rules, ...(policy.fileRules ?? [])];
  const at = all.findIndex((rule) => rule.id === id);
  const line = ruleLines[at];
  if (line === undefined) return { id };
  return { id, line, ...(all[at]?.from === "baseline" && { file: policy.baseline?.path }) };
}

export function claimsFileBeside(policyPath: string): string | undefined {
  const paths = DEFAULT_NAMES.map((name) => join(dirname(policyPath), name));
  // A broken link is a file that cannot be read, not the absence of claims.
  const [path, other] = paths.filter((each) => lstatSync(each, { throwIfNoEntry: false }));
  if (other === undefined) return path;
  throw expect.error(`Both ${path} and ${other} exist. Name the one to use.`);
}

export function loadClaims(given: string | readonly Claim[]): readonly Claim[] {
  if (typeof given !== "string") return check({ claim: given }, "claims");
  const { value, locate } = parseDocument(decode(readClaims(given), given), given);
  return check(value, given, locate).map((claim) => {
    const older = claim.no_looser_than;
    if (typeof older !== "string" || isAbsolute(older)) return claim;
    return { ...claim, no_looser_than: join(dirname(given), older) };
  });
}

function readClaims(path: string): Buffer {
  try {
    return readPolicySource(path);
  } catch (error) {
    const message = messageOf(error).replace("cannot read the policy", "cannot read the claims");
    throw new SallyportError("invalid-policy", message);
  }
}

function check(value: unknown, source: string, locate?: Document["locate"]): readonly Claim[] {
  const result = claimsSchema.safeParse(value);
  if (result.success) return result.data.claim;
  throw located(source, result.error.issues, locate);
}
