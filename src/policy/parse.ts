import { parseJson } from "./json.js";
import type { KeyLines } from "./key-lines.js";
import { normalise } from "./normalise.js";
import { invalidPolicy } from "./problems.js";
import { policySchema } from "./schema.js";
import { parseToml } from "./toml.js";
import type { Policy } from "./types.js";

/** Checks the text of the policy file at `path`. No TOML document starts with a brace. */
export function parsePolicyText(text: string, path: string): Policy {
  const isJson = /\.json$/i.test(path) || text.trimStart().startsWith("{");
  const { value, locate } = isJson ? parseJson(text, path) : parseToml(text, path);
  return check(value, path, locate);
}

export function parsePolicyObject(input: unknown): Policy {
  return check(input, "policy object");
}

function check(value: unknown, source: string, locate?: () => KeyLines): Policy {
  const result = policySchema.safeParse(value);
  if (result.success) return normalise(result.data);
  const lines = locate?.();
  const problems = result.error.issues.map(({ path, message }) => ({
    path,
    message,
    line: lines?.lineOf(path),
  }));
  throw invalidPolicy(source, problems);
}
