import { basename } from "node:path/posix";

/** Separate from the evaluator's table, which these test. Each program's first option is harmless. */
const LEADING_OPTIONS: ReadonlyMap<string, readonly string[]> = new Map([
  ["git", ["-C .", "--no-pager", "-P", "-c color.ui=false", "--git-dir=.git", "--work-tree ."]],
  ["npm", ["--silent", "--prefix .", "--loglevel=warn"]],
  ["pnpm", ["--silent", "-C .", "-r"]],
  ["yarn", ["--silent", "--cwd ."]],
  ["cargo", ["-q", "--offline", "--color never"]],
  ["docker", ["--debug", "--log-level warn", "--context default"]],
  ["kubectl", ["-n default", "--namespace=default"]],
  ["go", ["-C ."]],
  ["make", ["-s", "-C ."]],
]);

/** What may stand between this program and its subcommand. */
export function leadingOptionsOf([program = "", subcommand]: readonly string[]): string[][] {
  if (subcommand === undefined || subcommand.startsWith("-")) return [];
  return (LEADING_OPTIONS.get(basename(program)) ?? []).map((option) => option.split(" "));
}
