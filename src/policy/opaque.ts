import { matchRules } from "./match.js";
import { analyse, type Deadline } from "./shell/analyse.js";
import type { CommandStep, Findings } from "./shell/findings.js";
import type { Policy, Rule, Subject } from "./types.js";

interface Probe {
  /** Each rule as a deny with no condition on flags or arguments, so that all that could match do. */
  readonly policy: Policy;
  readonly originals: ReadonlyMap<Rule, Rule>;
}

const probes: WeakMap<Policy, Probe> = new WeakMap();

/** Whether the verdict could depend on the real text of the words that `isOpaque` marks. True in any doubt. */
export function dependsOnOpaque(
  policy: Policy,
  subject: Subject,
  isOpaque: (text: string) => boolean,
  deadline: Deadline,
): boolean {
  if (policy.rules.length === 0) return false;
  const { found } = analyse(subject.invocation, isOpaque, deadline);
  const unknowns = ({ steps }: Findings): number => steps.filter(({ kind }) => kind === "unknown").length;
  // A hidden word is itself run, as a program or as text.
  if (unknowns(found) !== unknowns(analyse(subject.invocation, undefined, deadline).found)) return true;

  const probe = probeOf(policy);
  const isSwayed = (step: CommandStep): boolean => {
    const hidden = step.words.filter(({ text }) => isOpaque(text));
    if (hidden.length === 0) return false;
    const couldBeFlag = hidden.some(({ text }) => !/^[\w./]/.test(text));
    return matchRules(probe.policy, subject, step, found).matches.some(({ rule, isCertain }) => {
      const { args, withFlags, withoutFlags } = probe.originals.get(rule) ?? rule;
      return !isCertain || args !== undefined || (couldBeFlag && (withFlags ?? withoutFlags) !== undefined);
    });
  };
  return found.steps.some((step) => step.kind === "command" && isSwayed(step));
}

function probeOf(policy: Policy): Probe {
  const known = probes.get(policy);
  if (known !== undefined) return known;
  const originals = new Map(
    policy.rules.map((rule): [Rule, Rule] => {
      const { args, withFlags, withoutFlags, ...bare } = rule;
      return [{ ...bare, decision: "deny" }, rule];
    }),
  );
  const probe = { policy: { ...policy, rules: [...originals.keys()] }, originals };
  probes.set(policy, probe);
  return probe;
}
