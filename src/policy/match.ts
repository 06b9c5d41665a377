import { basename } from "node:path/posix";
import type { Policy, Program, Rule, Subject } from "./types.js";

export interface Match {
  readonly rule: Rule;
  /** The rule names exactly this. A rule that only catches a lookalike can tighten, but never loosen. */
  readonly covers: boolean;
}

type RuleIndex = ReadonlyMap<string, readonly number[]>;

const indexes = new WeakMap<Policy, RuleIndex>();

/** The rules that bear on `argv`, in the policy's order. */
export function matchRules(policy: Policy, subject: Subject, argv: readonly string[]): Match[] {
  const [name = ""] = argv;
  return rulesNaming(policy, name, subject.programs.get(name) ?? null)
    .filter((rule) => rule.targets.includes(subject.target) && argumentsMatch(rule, argv))
    .map((rule) => ({ rule, covers: covers(policy, rule, subject, name) }))
    .filter((match) => match.covers || match.rule.decision !== "allow");
}

/** Every rule whose program has the same file name as this one, or as the file behind it. */
function rulesNaming(policy: Policy, name: string, program: Program | null): Rule[] {
  const index = indexOf(policy);
  const paths = program === null ? [name] : [name, program.path, program.realPath];
  const positions = new Set(paths.flatMap((path) => index.get(basename(path)) ?? []));
  return [...positions]
    .sort((left, right) => left - right)
    .flatMap((position) => policy.rules[position] ?? []);
}

function argumentsMatch({ command }: Rule, argv: readonly string[]): boolean {
  return command.every((words, position) => position === 0 || words.some((word) => word === argv[position]));
}

function covers(policy: Policy, rule: Rule, subject: Subject, name: string): boolean {
  const [words = []] = rule.command;
  if (!words.some((word) => means(word, name, subject.programs))) return false;
  if (rule.decision !== "allow") return true;
  // A replaced file, or a variable such as LD_PRELOAD, makes an allowed name run something else.
  const isWritable = subject.programs.get(name)?.writable ?? false;
  return !isWritable && subject.envNames.every((variable) => policy.sandbox.env.includes(variable));
}

/** Whether a rule's `word` and the request's `name` are the same program. */
function means(word: string, name: string, programs: Subject["programs"]): boolean {
  if (word === name) return true;
  const program = programs.get(name);
  if (!program) return false;
  if (word.includes("/")) return word === program.path;
  return word === basename(name) && programs.get(word)?.realPath === program.realPath;
}

function indexOf(policy: Policy): RuleIndex {
  const known = indexes.get(policy);
  if (known !== undefined) return known;
  const index = new Map<string, number[]>();
  for (const [position, { command }] of policy.rules.entries()) {
    for (const word of command[0] ?? []) {
      const positions = index.get(basename(word)) ?? [];
      positions.push(position);
      index.set(basename(word), positions);
    }
  }
  indexes.set(policy, index);
  return index;
}
