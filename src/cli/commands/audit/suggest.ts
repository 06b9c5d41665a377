import type { Command } from "commander";
import { type CommonOptions, parseCount } from "../../options.js";
import { print, printJson } from "../../output.js";
import { withAudit, workspaceOf } from "./common.js";

export function defineSuggest(command: Command): void {
  command
    .description("print rules for what was approved again and again, and name rules that never matched")
    .option("--min-approvals <count>", "how often a command must have been approved (default: 3)", parseCount)
    .action(suggest);
}

async function suggest(options: CommonOptions & { readonly minApprovals?: number }): Promise<void> {
  const { policy, minApprovals } = options;
  const result = await withAudit(options, "Reading", (audit, onProgress) =>
    audit.suggest({ policy, minApprovals, workspace: workspaceOf(options), onProgress }),
  );
  if (options.json) return printJson(result);
  // All of it is TOML, ready to be read and pasted.
  for (const { rule, approvals, denials } of result.rules) {
    print(`# Approved ${approvals} times${denials === 0 ? "" : `, and DECLINED ${denials}`}.`);
    for (const line of rule.split("\n")) print(line);
  }
  if (result.rules.length === 0) print("# No command that a new rule could allow was approved often enough.");
  for (const id of result.neverMatched) print(`# Rule ${id} matched none of ${result.requests} requests.`);
}
