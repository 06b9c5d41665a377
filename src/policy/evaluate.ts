import { basename } from "node:path/posix";
import { allowsEffect, exportedChanges } from "./allowances.js";
import { judgeTwice, layersOf, subjectIn } from "./baseline/layers.js";
import { Budget, LimitExceeded } from "./budget.js";
import { credentialsCovering } from "./credentials.js";
import { doubtAboutVariables } from "./match.js";
import { type Analysis, analyse } from "./shell/analyse.js";
import type { Findings, OtherStep, Step } from "./shell/findings.js";
import { runsText } from "./shell/hooks.js";
import { type Judgement, judgeCommand, judgeOfOthers, STRICTNESS, strictest } from "./shell/judge.js";
import type { OpenReading } from "./shell/open-reading.js";
import { REQUEST_INPUT, UNLISTED_OUTPUT } from "./shell/pieces.js";
import { variableToShow } from "./shell/variables.js";
import { withOperands } from "./shell/variants.js";
import type { Decision, Invocation, MatchedRule, Part, Policy, Rule, Subject, Verdict } from "./types.js";

const MAX_PARTS: number = 256;
/** Of a word with a rule. Most rules are never compared with a command, and most of the rest with few of its words. */
const MAX_COMPARISONS: number = 8 * 1024 * 1024;

/** Every command and effect in the request is judged, and the strictest result stands. */
export function evaluate(policy: Policy, subject: Subject, budget: Budget = rulesBudget()): Verdict {
  if (policy.baseline)
    return judgeTwice(policy, policy.baseline, (layer) => evaluate(layer, subjectIn(layer, policy, subject)));
  const analysis = analyse(subject.invocation);
  if (analysis.found.excess !== null) return denial(analysis.found.excess);
  try {
    return budget.during(() => judge(policy, subject, analysis));
  } catch (error) {
    if (error instanceof LimitExceeded) return denial(error.message);
    throw error;
  }
}

export function rulesBudget(): Budget {
  return new Budget(MAX_COMPARISONS, "has too many words to compare with the rules, so send it in parts");
}

function denial(excess: string): Verdict {
  const why = `The command ${excess}.`;
  const parts: Part[] = [{ text: "", words: [], decision: "deny", rule: null, why }];
  return { decision: "deny", rules: [], message: why, parts, isBeyondAllow: true };
}

function judge(policy: Policy, subject: Subject, { found, open }: Analysis): Verdict {
  const first = verdictOn(policy, subject, stepsOf(policy, subject, found), found);
  if (open === null || !mayRelax(policy, subject, first)) return first;
  const steps = openSteps(policy, subject, open, stepsOf(policy, subject, open.found));
  if (steps === null) return first;
  const second = verdictOn(policy, subject, steps, open.found);
  // Where no rule matched, a name that it tried may really be an argument.
  return second.decision === "allow"
    ? { ...second, message: "The policy allows shell text by default." }
    : second;
}

/** Whether the verdict could depend on the values that the script gives its variables. */
export function followsValues(policy: Policy, subject: Subject): boolean {
  if (policy.baseline)
    return layersOf(policy, policy.baseline).some((layer) =>
      followsValues(layer, subjectIn(layer, policy, subject)),
    );
  const { found, open } = analyse(subject.invocation);
  return (
    open !== null &&
    mayRelax(policy, subject, verdictOn(policy, subject, stepsOf(policy, subject, found), found))
  );
}

/** Where the default allows, an ask may be about no more than what the first reading could not tell. */
function mayRelax(policy: Policy, { target }: Subject, { decision }: Verdict): boolean {
  return policy.default === "allow" && target === "sandbox" && decision === "ask";
}

function verdictOn(policy: Policy, subject: Subject, steps: readonly Step[], found: Findings): Verdict {
  const doubt = doubtAboutVariables(policy, subject, found);
  const judgeOther = judgeOfOthers(policy, subject);
  const judgements = steps.map((step) =>
    step.kind === "command" ? judgeCommand(policy, subject, step, found, doubt) : judgeOther(step),
  );
  // Exempt commands alone admit nothing: a rule or the default must.
  if (judgements.every(({ isNeutral }) => isNeutral) && !dropsCarried(policy, subject, found))
    judgements.push(judgeOther({ kind: "effect", text: "", what: "shell text" }));

  const { part, message } = strictest(judgements);
  const rules = [...new Set(judgements.flatMap((judgement) => judgement.rules))]
    .map(summaryOf)
    .sort((left, right) => STRICTNESS[right.decision] - STRICTNESS[left.decision]);
  const isBeyondAllow = judgements.some((judged) => judged.isBeyondAllow && judged.part.decision !== "allow");
  const credentials = policy.credentials && credentialsCovering(policy, subject, steps, judgements, found);
  const parts = partsOf(judgements);
  return {
    decision: part.decision,
    rules,
    message,
    parts,
    isBeyondAllow,
    ...(credentials && { credentials }),
  };
}

/** An agent must be able to get rid of a carried variable that makes every command ask. */
function dropsCarried(policy: Policy, { target, envNames }: Subject, found: Findings): boolean {
  const isAskedAbout = policy.default === "ask" && target === "sandbox";
  return isAskedAbout && found.onlyUnsets && envNames.some((name) => found.unset.has(name));
}

/** The names to resolve for `Subject.programs`. `evaluate` reuses this analysis of the same object. */
export function programNames(invocation: Invocation): string[] {
  return [...analyse(invocation).names];
}

/** More names to resolve. Keep only those that lead to a program, since diagnostics must show no argument. */
export function guessedNames(invocation: Invocation): readonly string[] {
  return analyse(invocation).guesses;
}

function stepsOf(policy: Policy, subject: Subject, found: Findings): Step[] {
  const { sandbox } = policy;
  const { envNames } = subject;
  const isWayOut = ({ isUnset, variable = "" }: OtherStep): boolean =>
    isUnset === true && found.onlyUnsets && envNames.includes(variable);
  const steps = [...found.steps, ...exportedChanges(policy, subject, found)].filter(
    (step) => step.kind !== "effect" || !(allowsEffect(policy, subject, step) || isWayOut(step)),
  );
  const hook = envNames.find((name) => found.usesShell && runsText(name));
  const text = hook ?? [...envNames, ...sandbox.env].find((name) => found.counters.has(name));
  if (text === undefined) return steps;
  const what = `${variableToShow(text)}, which bash inherits and evaluates`;
  return [...steps, { kind: "unknown", text, what, isEvaluation: hook === undefined }];
}

/**
 * The open reading takes the environment and the input to come from outside. Where the request supplies them,
 * they do not, and `null` says that the reading rests on one.
 */
function openSteps(
  policy: Policy,
  subject: Subject,
  open: OpenReading,
  steps: readonly Step[],
): Step[] | null {
  const { envNames, hasPlainEnv = envNames.length === 0, hasInput = true } = subject;
  const supplied = new Set(envNames);
  let spellsRule: boolean | undefined;
  const isSpelt = (): boolean => {
    spellsRule ??= spellsStrictRule(policy, subject.invocation);
    return spellsRule;
  };
  const isSupplied = (used: ReadonlySet<string>): boolean =>
    [...used].some((name) => supplied.has(name)) ||
    (hasInput && used.has(REQUEST_INPUT)) ||
    (used.has(UNLISTED_OUTPUT) && isSpelt());
  if (isSupplied(open.found.used)) return null;
  const couldRun = open.holdsCode || !hasPlainEnv || (hasInput && open.storesInput);
  return steps.flatMap((step): Step[] => {
    if (step.kind !== "command") return step.isEvaluation && !couldRun ? [] : [step];
    const { variants } = step;
    const all = variants === undefined || isSupplied(variants.used) ? [step.words] : variants.words;
    return all.map((words) => ({ ...step, words: withOperands(words) }));
  });
}

/** Any program may repeat what the request says. That matters only if all the words of an ask or a deny are there. */
function spellsStrictRule({ rules }: Policy, invocation: Invocation): boolean {
  const text = ("argv" in invocation ? invocation.argv.join(" ") : invocation.command).replace(/['"\\]/g, "");
  const present = new Set(text.match(/\w+/g));
  const isPresent = (word: string): boolean =>
    (basename(word).match(/\w+/g) ?? []).every((part) => present.has(part));
  return rules.some(
    ({ decision, command }) => decision !== "allow" && command.every((words) => words.some(isPresent)),
  );
}

function partsOf(judgements: readonly Judgement[]): Part[] {
  const parts = judgements.map(({ part }) => part);
  if (parts.length <= MAX_PARTS) return parts;
  const firstWith = (wanted: Decision): Part[] =>
    parts.filter(({ decision }) => decision === wanted).slice(0, MAX_PARTS);
  const kept = new Set((["deny", "ask", "allow"] as const).flatMap(firstWith).slice(0, MAX_PARTS));
  return parts.filter((part) => kept.has(part));
}

function summaryOf({ id, decision, reason }: Rule): MatchedRule {
  return reason === undefined ? { id, decision } : { id, decision, reason };
}
