import { dirname, isAbsolute, join, relative, resolve } from "node:path/posix";
import { isWithin } from "../paths.js";
import { judgeTwice } from "./baseline/layers.js";
import { evaluate } from "./evaluate.js";
import { compileGlob, type Glob } from "./glob.js";
import { STRICTNESS, VERBS } from "./shell/judge.js";
import type { Decision, FileOperation, FileRule, MatchedRule, Policy, Verdict } from "./types.js";

/** All that rules may know of a file operation. Paths are absolute and normalised. */
export interface FileSubject {
  readonly operation: FileOperation;
  readonly path: string;
  /** Where `path` leads in the sandbox. */
  readonly realPath: string;
  /** A write is to make the file's folder too. */
  readonly makesFolder: boolean;
  /** A list or a removal that takes in subfolders. */
  readonly isDeep?: true | undefined;
  /** The paths in rules that lead through a link, each with where it leads. */
  readonly links?: readonly (readonly [written: string, real: string])[] | undefined;
  readonly workspace: string;
  /** Where a rule's relative paths start. */
  readonly base: string;
  readonly owner: string | null;
}

type Access = Exclude<FileOperation, "edit"> | "mkdir" | "list-deep" | "remove-deep";

/** A rule that holds one of these back holds the operation back too. */
const IMPLIED: Readonly<Record<FileOperation, readonly FileOperation[]>> = {
  read: ["read"],
  list: ["list"],
  search: ["search", "read"],
  write: ["write"],
  edit: ["edit", "read", "write"],
  remove: ["remove", "write"],
};

/** The commands that do the same, given the path as their last word. */
const EQUIVALENTS: Readonly<Record<Access, readonly (readonly string[])[]>> = {
  read: [["cat"], ["base64"]],
  list: [["ls"], ["find"]],
  "list-deep": [["ls", "-R"], ["find"]],
  search: [["grep", "-r", "-e", "text"]],
  write: [["tee"]],
  remove: [["rm"]],
  "remove-deep": [["rm", "-r"]],
  mkdir: [["mkdir", "-p"]],
};

const MAX_COMPILED: number = 10_000;
const globs: Map<string, Glob> = new Map();

/**
 * The strictest matching rule decides, among the file rules and the rules for equivalent commands. So a policy
 * that has no file rule allows by a file operation only what it allows by a command.
 */
export function evaluateFile(policy: Policy, subject: FileSubject): Verdict {
  if (policy.baseline) return judgeTwice(policy, policy.baseline, (layer) => evaluateFile(layer, subject));
  const asCommands = accessesOf(subject).map((access) => judgeAsCommand(policy, subject, access));
  const byCommands = asCommands.flatMap(({ rules }) => rules);
  const isCovered = asCommands.every(({ isAllowed }) => isAllowed);
  const seen = new Set<string>();
  const rules = [
    ...fileRulesOn(policy, subject).map(({ id, decision, reason }) => ({
      id,
      decision,
      ...(reason && { reason }),
    })),
    ...byCommands.filter(({ decision }) => isCovered || decision !== "allow"),
  ]
    .filter(({ id }) => !seen.has(id) && seen.add(id))
    .sort((left, right) => STRICTNESS[right.decision] - STRICTNESS[left.decision]);

  const [rule] = rules;
  const decision: Decision = rule?.decision ?? (isCovered ? "allow" : policy.default);
  const what = `this file ${subject.operation === "remove" ? "removal" : subject.operation}`;
  const message = rule
    ? `Rule ${rule.id} ${VERBS[decision]} ${what}${rule.reason ? ` (${rule.reason})` : ""}.`
    : `The policy ${VERBS[decision]} ${what} by default.`;
  const text = `${subject.operation} ${subject.path}`;
  const parts = [{ text, words: [], decision, rule: rule?.id ?? null, why: message }];
  return { decision, rules, message, parts, isBeyondAllow: true };
}

/** An allow must name the operation and the real path. An ask or a deny is read widely, as for commands. */
export function fileRulesOn(policy: Policy, subject: FileSubject): FileRule[] {
  const { operation, realPath, base, owner, isDeep } = subject;
  const names = namesOf(subject);
  return (policy.fileRules ?? []).filter(({ decision, operations, paths, owners }) => {
    const isStrict = decision !== "allow";
    if (!(isStrict ? IMPLIED[operation] : [operation]).some((each) => operations.includes(each)))
      return false;
    if (owners && (owner === null || !owners.some((glob) => compiled(glob)(owner, isStrict)))) return false;
    const mayLieBeneath = isStrict && isDeep === true && operation === "remove";
    const covers = (glob: string, file: string): boolean => {
      if (!isAbsolute(glob) && !isWithin(file, base)) return mayLieBeneath && isWithin(base, file);
      const text = isAbsolute(glob) ? file : `./${relative(base, file)}`.replace(/\/$/, "");
      const above = mayLieBeneath ? glob.split("/").map((_, at, all) => all.slice(0, at + 1).join("/")) : [];
      // A path stands for all that lies beneath it too.
      return [`${glob}/**`, ...above].some((each) => compiled(each)(text, isStrict));
    };
    return paths?.some((glob) => (isStrict ? names : [realPath]).some((file) => covers(glob, file))) ?? true;
  });
}

/** Where each ask or deny begins, before its first wildcard. The gate looks for links on the way there. */
export function literalPaths({ fileRules = [] }: Policy, base: string): string[] {
  const strict = fileRules.flatMap(({ decision, paths = [] }) => (decision === "allow" ? [] : paths));
  return [...new Set(strict.map((glob) => resolve(base, glob.replace(/[^/]*[*?].*/s, ""))))];
}

/** Its own path, the real one, and those by which rules know it. */
function namesOf({ operation, path, realPath, isDeep, links = [] }: FileSubject): string[] {
  const inRules = links.flatMap(([written, real]) => {
    if (isWithin(realPath, real)) return join(written, relative(real, realPath));
    return isDeep && operation === "remove" && isWithin(real, realPath) ? written : [];
  });
  return [path, realPath, ...inRules];
}

function accessesOf({ operation, makesFolder, isDeep }: FileSubject): Access[] {
  if (operation === "edit") return ["read", "write"];
  if (isDeep && (operation === "list" || operation === "remove")) return [`${operation}-deep`];
  return makesFolder ? [operation, "mkdir"] : [operation];
}

function judgeAsCommand(
  policy: Policy,
  { path, realPath, workspace, owner }: FileSubject,
  access: Access,
): { rules: MatchedRule[]; isAllowed: boolean } {
  const verdictsOn = (file: string): Verdict[] => {
    const absolute = access === "mkdir" ? dirname(file) : file;
    const spellings = [
      absolute,
      ...(isWithin(absolute, workspace) ? [`./${relative(workspace, absolute)}`] : []),
    ];
    return spellings.flatMap((word) =>
      EQUIVALENTS[access].map((words) =>
        evaluate(policy, {
          invocation: { argv: [...words, word] },
          target: "sandbox",
          owner,
          envNames: [],
          programs: new Map(),
        }),
      ),
    );
  };
  const real = verdictsOn(realPath);
  const strict = (path === realPath ? [] : verdictsOn(path)).flatMap(({ rules }) =>
    rules.filter(({ decision }) => decision !== "allow"),
  );
  const mayRedirect = access === "write" && policy.shell?.allow.includes("redirects") === true;
  return {
    rules: [...real.flatMap(({ rules }) => rules), ...strict],
    isAllowed: mayRedirect || real.some(({ decision }) => decision === "allow"),
  };
}

function compiled(source: string): Glob {
  if (globs.size >= MAX_COMPILED) globs.clear();
  const glob = globs.get(source) ?? compileGlob(source);
  globs.set(source, glob);
  return glob;
}
