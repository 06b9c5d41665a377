import type { Command } from "commander";
import type { CheckResult } from "../../gate/types.js";
import { EXIT } from "../exit-status.js";
import { print, printJson, printLines } from "../output.js";
import { foundPolicy } from "../policy-file.js";
import { addRequestOptions, type RequestOptions, requestFrom } from "../request.js";
import { withGate } from "../with-gate.js";

export const HELP: string = `
Exit status: 0 for allow; 126 for ask or deny; 125 Sallyport's own error.

Examples:
  sallyport check -- git push
  sallyport check --policy strict.toml --json -c 'rm -r build'`;

export function define(command: Command): void {
  addRequestOptions(command).description("say what run would decide, and start nothing").action(check);
}

async function check(argv: string[], options: RequestOptions): Promise<void> {
  const request = requestFrom(argv, options);
  const result = await withGate(options, (gate) => gate.check(request));
  if (options.json) printJson(result);
  else show(result, foundPolicy(options)?.path);
  if (result.decision !== "allow") process.exitCode = EXIT.refused;
}

function show(
  { decision, mode, code, message, remedy, rules, parts, credentials }: CheckResult,
  found?: string,
): void {
  print(`${decision} (${code === null ? mode : `${mode}, ${code}`}): ${message}`);
  for (const part of parts) {
    print(`  ${part.decision.padEnd(5)}  ${part.text}`);
    if (part.rule !== null) print(`         ${ruleName(part.rule, part)}`);
    // A rule that matched gives its reason below.
    if (!rules.some(({ id }) => id === part.rule)) print(`         ${part.why}`);
  }
  for (const rule of rules)
    print(`${ruleName(rule.id, rule)}: ${rule.decision}${rule.reason ? `, ${rule.reason}` : ""}`);
  if (credentials) print(`credentials: ${credentials.join(", ")}`);
  if (found !== undefined) print(`policy: ${found}`);
  if (remedy) printLines(`remedy: ${remedy}`.trimEnd());
}

function ruleName(id: string, { line, file }: { line?: number; file?: string }): string {
  return line === undefined
    ? `rule ${id}`
    : `rule ${id} (line ${line}${file === undefined ? "" : ` of ${file}`})`;
}
