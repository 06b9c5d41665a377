import { isNamedBy } from "../credentials.js";
import { isTurnedOff } from "../shell/hooks.js";
import { STRICTNESS } from "../shell/judge.js";
import { couldSubstitute } from "../shell/values.js";
import type { Baseline, FileRule, Part, Policy, Rule, Subject, Verdict } from "../types.js";

type Layers = readonly [baseline: Policy, own: Policy];

const known: WeakMap<Policy, Layers> = new WeakMap();

/** The two policies that judge each request. Neither has a baseline. A rule with no `from` is in both. */
export function layersOf(policy: Policy, { settings, lendsRules }: Baseline): Layers {
  const cached = known.get(policy);
  if (cached !== undefined) return cached;
  const { baseline: _baseline, ...whole } = policy;
  const { digest, rules, fileRules = [], credentials } = whole;
  const without = (from: Rule["from"]): Pick<Policy, "rules" | "fileRules"> => {
    const isKept = (rule: Rule | FileRule): boolean => rule.from !== from;
    return { rules: rules.filter(isKept), fileRules: fileRules.filter(isKept) };
  };
  const layers: Layers = [
    { ...settings, digest, credentials, ...without("policy") },
    lendsRules ? whole : { ...whole, ...without("baseline") },
  ];
  known.set(policy, layers);
  return layers;
}

/** A variable can carry code that no rule reads. So to a layer that does not set it, it is the request's own. */
export function subjectIn(layer: Policy, { sandbox }: Policy, subject: Subject): Subject {
  const added = Object.entries(sandbox.setEnv ?? {}).filter(
    ([name]) => !Object.hasOwn(layer.sandbox.setEnv ?? {}, name) && !subject.envNames.includes(name),
  );
  if (added.length === 0 || subject.target !== "sandbox") return subject;
  const { envNames, hasPlainEnv = envNames.length === 0, turnedOff = [] } = subject;
  return {
    ...subject,
    envNames: [...envNames, ...added.map(([name]) => name)],
    hasPlainEnv: hasPlainEnv && !added.some(([, value]) => couldSubstitute(value)),
    turnedOff: [...turnedOff, ...added.flatMap(([name, value]) => (isTurnedOff(name, value) ? name : []))],
  };
}

/** The baseline judges alone, and the stricter verdict stands. So no rule of the policy's can loosen it. */
export function judgeTwice(policy: Policy, baseline: Baseline, judge: (layer: Policy) => Verdict): Verdict {
  const layers = layersOf(policy, baseline);
  const [base, own] = [inBaselinesName(judge(layers[0])), judge(layers[1])];
  // Of two equal refusals the baseline's is shown, since no edit of the policy would lift it.
  const isOwn = own.decision === "allow" ? base.decision === "allow" : isStricter(own, base);
  const [first, second] = isOwn ? [own, base] : [base, own];
  const rules = new Map([...first.rules, ...second.rules].map((rule) => [rule.id, rule]));
  return {
    decision: first.decision,
    message: first.message,
    rules: [...rules.values()].sort((left, right) => STRICTNESS[right.decision] - STRICTNESS[left.decision]),
    parts: mergedParts(first.parts, second.parts),
    isBeyondAllow: own.isBeyondAllow || base.decision !== "allow",
    ...(policy.credentials && {
      credentials: [...new Set([...(base.credentials ?? []), ...(own.credentials ?? [])])],
      withheld: withheldBy(baseline, policy, base),
    }),
  };
}

/** An approval gives a credential more freely than an allow does, so the policy's own ask must not stand in. */
function withheldBy({ settings }: Baseline, { credentials = [] }: Policy, verdict: Verdict): string[] {
  const bound = new Set(settings.credentials?.flatMap(({ name, rules }) => (rules ? name : [])));
  return credentials.flatMap((credential) => {
    const { name } = credential;
    const isGiven =
      verdict.decision === "ask" ? isNamedBy(credential, verdict.rules) : verdict.credentials?.includes(name);
    return bound.has(name) && !isGiven ? name : [];
  });
}

/** A part that both hold back, for different causes, is listed twice: a standing grant must cover both. */
function mergedParts(first: readonly Part[], second: readonly Part[]): Part[] {
  const isSame = (one: Part, other: Part): boolean =>
    one.text === other.text && one.words[0] === other.words[0];
  const isSaid = (part: Part): boolean =>
    part.decision === "allow" ||
    first.some(
      (said) =>
        isSame(said, part) &&
        (isStricter(said, part) || (said.decision === part.decision && said.rule === part.rule)),
    );
  const more = second.filter((part) => !isSaid(part));
  const stricter = first.map(
    (part) => more.find((each) => isSame(each, part) && isStricter(each, part)) ?? part,
  );
  return [...stricter, ...more.filter((part) => !stricter.includes(part))];
}

function isStricter(one: Pick<Part, "decision">, other: Pick<Part, "decision">): boolean {
  return STRICTNESS[one.decision] > STRICTNESS[other.decision];
}

function inBaselinesName(verdict: Verdict): Verdict {
  const reworded = (text: string): string => text.replace(/^The policy /, "The baseline ");
  const parts = verdict.parts.map((part) => ({ ...part, why: reworded(part.why) }));
  return { ...verdict, message: reworded(verdict.message), parts };
}
