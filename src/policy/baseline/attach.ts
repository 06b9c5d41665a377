import { deepFreeze } from "../../freeze.js";
import { digestOf } from "../digest.js";
import type { Baseline, FileRule, Policy, Rule } from "../types.js";

/** One revision that holds both. `own` has the merged settings, and the policy's rules alone. */
export function attach(own: Policy, baseline: Policy, about: Omit<Baseline, "settings">): Policy {
  const { digest: _digest, rules, fileRules = [], ...settings } = baseline;
  const { digest: _own, ...merged } = own;
  const allFileRules = joined(own.fileRules ?? [], fileRules);
  const body: Omit<Policy, "digest"> = {
    ...merged,
    rules: joined(own.rules, rules),
    ...(allFileRules.length > 0 && { fileRules: allFileRules }),
    baseline: { ...about, settings },
  };
  return deepFreeze({ digest: digestOf(body), ...body });
}

function joined<Either extends Rule | FileRule>(
  own: readonly Either[],
  baseline: readonly Either[],
): Either[] {
  const theirs = baseline.map((rule) => ({ ...rule, id: rule.id.replace(/^#/, "#baseline-") }));
  const [ownIds, theirIds] = [new Set(own.map(({ id }) => id)), new Set(theirs.map(({ id }) => id))];
  // Two rules share an id only if they are equal. One copy with no `from` then serves both.
  return [
    ...own.map((rule) => (theirIds.has(rule.id) ? rule : { ...rule, from: "policy" })),
    ...theirs.filter(({ id }) => !ownIds.has(id)).map((rule) => ({ ...rule, from: "baseline" })),
  ];
}
