import { resolve } from "node:path/posix";
import { describe } from "../describe.js";
import { evaluate } from "../evaluate.js";
import { evaluateFile } from "../files.js";
import type { Problem } from "../problems.js";
import { STRICTNESS } from "../shell/judge.js";
import type { FileRule, Policy, Rule, Verdict } from "../types.js";

interface Sample {
  readonly text: string;
  judge(policy: Policy): Verdict;
}

const MAX_SAMPLES: number = 256;
const WORKSPACE: string = "/workspace";

/**
 * The rules whose plainest requests the baseline would overrule. This only tells their author: the baseline
 * judges every request, whatever is missed here. `own` has the policy's rules alone.
 */
export function looserRules(own: Policy, baseline: Policy): Problem[] {
  const bare: Policy = { ...own, default: "deny", rules: [], fileRules: [], shell: undefined };
  const objections = (key: string, index: number, alone: Policy, samples: Sample[]): Problem[] => {
    for (const { text, judge } of samples.slice(0, MAX_SAMPLES)) {
      const theirs = judge(baseline);
      if (theirs.decision === "allow") continue;
      const { decision } = judge(alone);
      if (STRICTNESS[decision] >= STRICTNESS[theirs.decision]) continue;
      // An ask for `git` tightens a list that allows only `git status`, and the rest stays denied.
      if (decision === "ask" && !theirs.rules.some((rule) => rule.decision === "deny")) continue;
      const cause = theirs.message.replace(/^The policy /, "It ");
      const message = `"${decision}" would loosen the baseline, which has "${theirs.decision}" for ${describe(text)}. ${cause}`;
      return [{ path: [key, index, "decision"], message }];
    }
    return [];
  };
  return [
    ...own.rules.flatMap((rule, at) => objections("rule", at, { ...bare, rules: [rule] }, commandsOf(rule))),
    ...(own.fileRules ?? []).flatMap((rule, at) =>
      objections("file_rule", at, { ...bare, fileRules: [rule] }, operationsOf(rule)),
    ),
  ];
}

function commandsOf({
  decision,
  command,
  withFlags = [],
  args,
  owners,
  targets: [target = "sandbox"],
}: Rule): Sample[] {
  if (decision === "deny") return [];
  const operands = args?.map(instanceOf).filter((word) => !word.startsWith("-")) ?? [];
  const positions = [
    ownersOf(owners),
    ...command,
    ...withFlags.map((flag) => [flag]),
    ...(operands.length > 0 ? [operands] : []),
  ];
  return variations(positions).map(([owner, ...argv]) => ({
    text: argv.join(" "),
    judge: (policy) =>
      evaluate(policy, {
        invocation: { argv },
        target,
        owner: owner || null,
        envNames: [],
        programs: new Map(),
      }),
  }));
}

function operationsOf({ decision, operations, paths = ["./*"], owners }: FileRule): Sample[] {
  if (decision === "deny") return [];
  return variations([ownersOf(owners), paths.map(instanceOf)]).flatMap(([owner, written = ""]) => {
    const path = resolve(WORKSPACE, written);
    const place = { path, realPath: path, workspace: WORKSPACE, base: WORKSPACE, makesFolder: false };
    return operations.map((operation) => ({
      text: `${operation} ${written}`,
      judge: (policy: Policy) => evaluateFile(policy, { ...place, operation, owner: owner || null }),
    }));
  });
}

/** The first alternative at each position, and then each other alternative in turn. */
function variations(positions: readonly (readonly string[])[]): string[][] {
  const first = positions.map(([word = ""]) => word);
  const others = positions.flatMap((words, at) => words.slice(1).map((word) => [at, word] as const));
  return [first, ...others.slice(0, MAX_SAMPLES).map(([at, word]) => first.with(at, word))];
}

/** The empty name stands for a one-off owner. */
function ownersOf(globs: readonly string[] | undefined): string[] {
  return globs?.map(instanceOf) ?? [""];
}

function instanceOf(glob: string): string {
  return glob.replace(/\*+|\?/g, "x");
}
