import { basename } from "node:path/posix";
import { isProgramName, MAX_TEXT_LENGTH } from "./bounds.js";
import { digestOf } from "./digest.js";
import type { FileOperation, FileRule, Policy, Rule, Verdict } from "./types.js";

/** One thing that a standing grant covers. It is judged as an allow rule, so it is never wider than one. */
export type GrantScope =
  /** The ask rule with this digest, as if it said `allow`. `rule` was its id then, and decides nothing. */
  | { readonly kind: "rule"; readonly rule: string; readonly digest: string }
  /** This program in the sandbox, with any arguments. */
  | { readonly kind: "program"; readonly program: string }
  /** This file operation, on any path in view. */
  | { readonly kind: "file"; readonly operation: FileOperation }
  /** This `host:port`, for any command whose policy asks about unlisted hosts. */
  | { readonly kind: "host"; readonly destination: string };

/** Equal for scopes that cover the same. */
export function scopeKey(scope: GrantScope): string {
  return scope.kind === "rule" ? scope.digest : scopeText(scope);
}

export function scopeText(scope: GrantScope): string {
  if (scope.kind === "host") return `host ${scope.destination}`;
  if (scope.kind === "file") return `file operation ${scope.operation}`;
  return scope.kind === "rule" ? `rule ${scope.rule}` : `program ${scope.program}`;
}

/** The rules that surely asked, and the programs or the file operation that took the default. They may not be enough. */
export function scopesAskedBy(policy: Policy, verdict: Verdict, operation?: FileOperation): GrantScope[] {
  const rules = askRules(policy, new Set(verdict.rules.map(({ id }) => id)));
  const byRules = rules.map(
    (rule): GrantScope => ({ kind: "rule", rule: rule.id, digest: ruleDigest(rule) }),
  );
  if (operation !== undefined) {
    const tookDefault = rules.length === 0 || verdict.parts.some(({ rule }) => rule === null);
    return tookDefault ? [...byRules, { kind: "file", operation }] : byRules;
  }
  const unruled = verdict.parts.filter(({ rule, words }) => rule === null && namesOneProgram(words[0] ?? ""));
  const asked = unruled.filter(({ decision }) => decision === "ask");
  // Text such as a lone `cd` asks as a whole, and an allow for its first command would cover it.
  const parts = rules.length + asked.length > 0 ? asked : unruled.slice(0, 1);
  const programs = parts.flatMap(({ words }) => words.slice(0, 1));
  return [...byRules, ...[...new Set(programs)].map((program): GrantScope => ({ kind: "program", program }))];
}

/** Gives a test for whether a scope is about a rule, a program or the file operation of this verdict. */
export function bearsOn(
  policy: Policy,
  { rules, parts }: Verdict,
  operation?: FileOperation,
): (scope: GrantScope) => boolean {
  const ids = new Set([...rules.map(({ id }) => id), ...parts.flatMap(({ rule }) => rule ?? [])]);
  const digests = new Set(askRules(policy, ids).map(ruleDigest));
  const open = parts.filter(({ decision, rule }) => decision === "ask" || rule === null);
  const fileNames = new Set(open.map(({ words }) => basename(words[0] ?? "")));
  return (scope) => {
    if (scope.kind === "host") return false;
    if (scope.kind === "file") return scope.operation === operation;
    return scope.kind === "rule" ? digests.has(scope.digest) : fileNames.has(basename(scope.program));
  };
}

/** A copy of the policy in which the scopes are allowed. It is only for judging, and is never stored or planned with. */
export function allowing(policy: Policy, scopes: readonly GrantScope[]): Policy {
  const digests = new Set(scopes.flatMap((scope) => (scope.kind === "rule" ? scope.digest : [])));
  const lift = <Either extends Rule | FileRule>(rule: Either): Either =>
    rule.decision === "ask" && digests.has(ruleDigest(rule)) ? { ...rule, decision: "allow" } : rule;
  const [rules, fileRules] = [policy.rules.map(lift), (policy.fileRules ?? []).map(lift)];
  // An allow rule would lift a baseline's default, which no grant may do to a deny.
  const isBarred = policy.baseline?.settings.default === "deny";
  const allow = { id: "#grant", decision: "allow", ...(isBarred && { from: "policy" as const }) } as const;
  for (const scope of scopes) {
    if (scope.kind === "program") rules.push({ ...allow, command: [[scope.program]], targets: ["sandbox"] });
    if (scope.kind === "file") fileRules.push({ ...allow, operations: [scope.operation] });
  }
  return { ...policy, rules, fileRules };
}

export function askRules({ rules, fileRules = [] }: Policy, ids: ReadonlySet<string>): (Rule | FileRule)[] {
  return [...rules, ...fileRules].filter(({ id, decision }) => decision === "ask" && ids.has(id));
}

/** An id can pass to another rule when the policy is edited, so a rule is known by what it matches. */
export function ruleDigest({ id: _id, reason: _reason, from: _from, ...matching }: Rule | FileRule): string {
  return digestOf(matching);
}

/** A relative path names a different file in each folder. */
function namesOneProgram(name: string): boolean {
  return (
    isProgramName(name) && name.length <= MAX_TEXT_LENGTH && (name.startsWith("/") || !name.includes("/"))
  );
}
