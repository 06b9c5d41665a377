import { basename } from "node:path/posix";
import type { Policy } from "../types.js";
import type { Word } from "./word.js";

/** Alternatives multiply. Past this many branches a rule stays where it is, and is compared in full. */
const MAX_BRANCHES: number = 256;

/** A tree of rule prefixes. Numbers are positions in `policy.rules`. */
interface Branch {
  readonly next: Map<string, Branch>;
  readonly here: number[];
  /** The deny and ask rules further down. */
  readonly strictBelow: number[];
}

const trees = new WeakMap<Policy, Branch>();

/** Adds to `positions` every rule that could match the program `path` with `args`. */
export function findRules(policy: Policy, path: string, args: readonly Word[], positions: Set<number>): void {
  let branch = treeOf(policy).next.get(basename(path));
  for (let at = 0; branch !== undefined; at++) {
    for (const position of branch.here) positions.add(position);
    const word = args[at];
    if (word?.known === false) for (const position of branch.strictBelow) positions.add(position);
    branch = word?.known ? branch.next.get(word.text) : undefined;
  }
}

export function strictRules(policy: Policy): readonly number[] {
  return treeOf(policy).strictBelow;
}

function treeOf(policy: Policy): Branch {
  const known = trees.get(policy);
  if (known !== undefined) return known;
  const root = emptyBranch();
  for (const [position, { command, decision }] of policy.rules.entries()) {
    let level = [root];
    for (const [at, words] of command.entries()) {
      if (level.length > 1 && level.length * words.length > MAX_BRANCHES) break;
      if (decision !== "allow") for (const branch of level) branch.strictBelow.push(position);
      level = level.flatMap((branch) => words.map((word) => grow(branch, at === 0 ? basename(word) : word)));
    }
    for (const branch of level) branch.here.push(position);
  }
  trees.set(policy, root);
  return root;
}

function grow({ next }: Branch, word: string): Branch {
  const branch = next.get(word) ?? emptyBranch();
  next.set(word, branch);
  return branch;
}

function emptyBranch(): Branch {
  return { next: new Map(), here: [], strictBelow: [] };
}
