import { SallyportError } from "../errors.js";
import { printable } from "../printable.js";
import { describe } from "./describe.js";

export const MAX_PROBLEMS_SHOWN: number = 10;

export type KeyPath = readonly PropertyKey[];

export interface Problem {
  readonly message: string;
  readonly line?: number;
  readonly path?: KeyPath;
}

/** One line for each problem, as compilers write them: `file:line: key: message`. */
export function invalidPolicy(source: string, problems: readonly Problem[]): SallyportError {
  const lines = problems
    .toSorted((left, right) => (left.line ?? 0) - (right.line ?? 0))
    .slice(0, MAX_PROBLEMS_SHOWN)
    .map(({ message, line, path = [] }) => {
      const place = line === undefined ? source : `${source}:${line}`;
      return printable([place, keyName(path), message].filter(Boolean).join(": "));
    });
  if (problems.length > lines.length) lines.push("and more");
  return new SallyportError("invalid-policy", lines.join("\n"));
}

/** Such as `rule[0].command[1]`. */
function keyName(path: KeyPath): string {
  const parts = path.map((key) => {
    if (typeof key === "number") return `[${key}]`;
    return `.${/^[\w-]{1,80}$/.test(String(key)) ? String(key) : describe(key)}`;
  });
  return parts.join("").replace(/^\./, "");
}
