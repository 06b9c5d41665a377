import fc from "fast-check";
import type { Decision } from "../../policy/types.js";
import { type LoadedPolicy, locateRule } from "../claims/load.js";
import type { ClaimResult, Counterexample } from "../claims/types.js";
import { Cases, type Choices, MAX_DIRECTED_CASES } from "./cases.js";
import type { Question } from "./question.js";
import { decide, type Outcome, type Trial } from "./trial.js";

export interface Effort {
  readonly seed: number;
  /** Random cases, after the directed ones. */
  readonly runs: number;
  onCase(count: number): void;
}

export function search(
  loaded: LoadedPolicy,
  question: Question,
  { seed, runs, onCase }: Effort,
): ClaimResult {
  const cases = new Cases(question);
  let count = 0;

  const attempt = (
    choices: Choices,
  ): { holds: boolean; trial: Trial; outcome: Outcome; before?: Decision } => {
    const trial = cases.trialOf(choices);
    const outcome = decide(loaded.policy, trial);
    const before = question.older && decide(question.older, trial).decision;
    onCase(++count);
    const holds = question.holds(outcome.decision, { isHidden: trial.isHidden, before });
    return { holds, trial, outcome, before };
  };
  const { counterexample, numRuns, numShrinks } = fc.check(
    fc.property(cases.random(), (choices) => attempt(choices).holds),
    { seed, numRuns: cases.directed.length + runs, examples: cases.directed.map((each) => [each]) },
  );

  const notes: string[] = [];
  if (cases.directed.length >= MAX_DIRECTED_CASES)
    notes.push(`Only the first ${MAX_DIRECTED_CASES} commands made from the rules were tried.`);
  const [smallest] = counterexample ?? [];
  const result = { name: question.name, cases: numRuns, counterexample: null, notes };
  if (smallest === undefined) return result;
  // If the machine threw, it throws again here: an error is not a counterexample.
  const { trial, outcome, before } = attempt(smallest);
  const found = {
    ...counterexampleOf(loaded, trial, outcome),
    ...(before && { before }),
    shrinks: numShrinks,
  };
  return { ...result, counterexample: found };
}

export function counterexampleOf(
  loaded: LoadedPolicy,
  { invocation, owner, ownerState, target }: Trial,
  { mode, decision, message, rules }: Outcome,
): Counterexample {
  return {
    request: { ...invocation, ...(owner !== null && { owner }), target },
    ...{ ownerState, mode, decision, message },
    rules: rules.map((id) => locateRule(loaded, id)),
    shrinks: 0,
  };
}
