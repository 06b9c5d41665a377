import { basename } from "node:path/posix";
import { matchRules } from "./match.js";
import type { Decision, Invocation, MatchedRule, Policy, Rule, Subject, Target, Verdict } from "./types.js";

const STRICTNESS: Readonly<Record<Decision, number>> = { allow: 0, ask: 1, deny: 2 };
const VERBS: Readonly<Record<Decision, string>> = {
  allow: "allows",
  ask: "requires approval for",
  deny: "denies",
};

/** The strictest matching rule decides. What no rule covers takes the default. */
export function evaluate(policy: Policy, subject: Subject): Verdict {
  const { invocation, target } = subject;
  if ("command" in invocation) return evaluateShellText(policy, target);

  const matches = matchRules(policy, subject, invocation.argv);
  const rules = matches
    .map(({ rule }) => summaryOf(rule))
    .sort((left, right) => STRICTNESS[right.decision] - STRICTNESS[left.decision]);
  const [strictest] = rules;
  const program = nameToShow(invocation.argv[0] ?? "");
  const uncovered = byDefault(policy, target, program);
  if (strictest === undefined) return uncovered;

  const { id, decision, reason } = strictest;
  const isCovered = matches.some((match) => match.covers);
  if (!isCovered && STRICTNESS[uncovered.decision] > STRICTNESS[decision]) return { ...uncovered, rules };
  return {
    decision,
    rules,
    message: `Rule ${id} ${VERBS[decision]} ${program}${reason ? ` (${reason})` : ""}.`,
  };
}

/** The names to resolve for `Subject.programs`. A path is compared with what PATH finds under its name. */
export function programNames(invocation: Invocation): string[] {
  const name = "argv" in invocation ? invocation.argv[0] : undefined;
  return name === undefined ? [] : [...new Set([name, basename(name) || name])];
}

/** Rules cannot see into shell text, so it could hold anything that they deny. */
function evaluateShellText(policy: Policy, target: Target): Verdict {
  const verdict = byDefault(policy, target, "shell text");
  if (verdict.decision !== "allow" || policy.rules.length === 0) return verdict;
  return {
    decision: "ask",
    rules: [],
    message: "Shell text requires approval, since rules cannot judge it.",
  };
}

function byDefault(policy: Policy, target: Target, what: string): Verdict {
  if (target === "host")
    return { decision: "deny", rules: [], message: `No rule covers ${what} on the host.` };
  return {
    decision: policy.default,
    rules: [],
    message: `The policy ${VERBS[policy.default]} ${what} by default.`,
  };
}

function summaryOf({ id, decision, reason }: Rule): MatchedRule {
  return reason === undefined ? { id, decision } : { id, decision, reason };
}

/** A whole command line given as argv[0] by mistake may hold a credential. */
function nameToShow(name: string): string {
  const fileName = basename(name);
  return /^[\w./+-]+$/.test(name) && fileName.length <= 32 ? `"${fileName}"` : "this program";
}
