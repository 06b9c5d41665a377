// Random words would never meet a rule. So the search starts from commands made of the claim's and the rules' own.
import { basename } from "node:path/posix";
import { compileGlob } from "../../policy/glob.js";
import type { Rule } from "../../policy/types.js";
import { leadingOptionsOf } from "./leading-options.js";
import { type Command, pick } from "./spelling.js";

type Alternatives = readonly (readonly string[])[];

/** The commands that a claim is about. */
export interface Shape {
  readonly command: Alternatives;
  readonly flags: Alternatives;
  readonly args?: readonly string[] | undefined;
}

export interface Lead extends Command {
  /** Owners that the rules behind it single out. */
  readonly owners: readonly string[];
}

const MAX_COMBINATIONS: number = 256;
const FILLINGS: readonly { readonly star: string; readonly segments: readonly string[] }[] = [
  { star: "x", segments: ["x"] },
  { star: "", segments: [] },
  { star: "long.name-1", segments: ["a", "b", "c", "d"] },
];

export function shapeOf({ command, withFlags = [], args }: Rule): Shape {
  return { command, flags: withFlags.map((flag) => [flag]), args };
}

/** Texts that the glob matches: the plainest first, then those that a narrower glob would miss. */
export function instancesOf(glob: string): string[] {
  const texts = FILLINGS.map(({ star, segments }) =>
    glob
      .split("/")
      .flatMap((segment) =>
        segment === "**" ? segments : segment.replaceAll("?", "x").replaceAll("*", star),
      )
      .join("/"),
  );
  return [...new Set(texts)].filter((text, at) => at === 0 || (text !== "" && matchesAny([glob], text)));
}

export function matchesAny(globs: readonly string[], text: string): boolean {
  return globs.some((glob) => compileGlob(glob)(text, false));
}

export function* plainLeads(
  { command, flags, args }: Shape,
  owners: readonly string[] = [],
): Generator<Lead> {
  for (const words of combinations([...command, ...flags, ...(args ? [args.flatMap(instancesOf)] : [])])) {
    const prefix = words.splice(0, command.length);
    yield {
      prefix,
      leading: [],
      flags: words.splice(0, flags.length),
      rest: words,
      owners: owners.flatMap(instancesOf),
    };
  }
}

/** Commands of this shape that meet an allow's conditions, or the exception in an ask or a deny. */
export function* guidedLeads(shape: Shape, rule: Rule): Generator<Lead> {
  const programs = rule.command[0]?.filter((word) =>
    shape.command[0]?.some((own) => isSameProgram(word, own)),
  );
  if (programs === undefined || programs.length === 0) return;
  const owners = (rule.owners ?? []).flatMap(instancesOf);
  const operands = (rule.args ?? []).flatMap(instancesOf);
  const fitting = operands.filter((word) => shape.args !== undefined && matchesAny(shape.args, word));
  const args = fitting.length > 0 ? fitting : shape.args;
  const shared = shape.command.map((own, at) =>
    at === 0 ? programs : own.filter((word) => rule.command[at]?.includes(word) ?? true),
  );
  if (shared.some((words) => words.length === 0)) {
    for (const lead of plainLeads({ ...shape, command: [programs, ...shape.command.slice(1)] }, owners))
      for (const leading of leadingOptionsIn(rule, lead.prefix)) yield { ...lead, leading };
    return;
  }
  const escapes = rule.decision === "allow" ? [] : (rule.withoutFlags ?? []);
  const tail = [
    ...rule.command.slice(shared.length),
    ...(operands.length > 0 && shape.args === undefined ? [operands] : []),
    ...(rule.withFlags ?? []).map((flag) => [flag]),
    ...(escapes.length > 0 ? [escapes] : []),
  ];
  for (const lead of plainLeads({ ...shape, command: shared, args }, owners)) {
    for (const words of combinations(tail))
      yield { ...lead, rest: [...words.filter((word) => !lead.flags.includes(word)), ...lead.rest] };
  }
}

/** An allow for `git -C app` covers every subcommand. */
function leadingOptionsIn({ command }: Rule, prefix: readonly string[]): string[][] {
  return leadingOptionsOf(prefix)
    .filter(([option = ""]) => command[1]?.includes(option))
    .map(([option = "", value]) => (value === undefined ? [option] : [option, command[2]?.[0] ?? value]));
}

/** A claim about a bare name is about every program of that name. */
function isSameProgram(word: string, claimed: string): boolean {
  return word === claimed || basename(word) === claimed;
}

/** Every combination or, where those are too many, enough to use each alternative once. */
function combinations(positions: Alternatives): string[][] {
  if (positions.reduce((count, { length }) => count * length, 1) > MAX_COMBINATIONS) {
    const length = Math.max(...positions.map((words) => words.length));
    return Array.from({ length }, (_, at) => positions.map((words) => pick(words, at)));
  }
  return positions.reduce<string[][]>(
    (starts, words) => starts.flatMap((start) => words.map((word) => [...start, word])),
    [[]],
  );
}
