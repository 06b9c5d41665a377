import type { Command } from "commander";
import type { Comparison, Replay } from "../../../audit/types.js";
import { EXIT } from "../../exit-status.js";
import { type CommonOptions, onePath } from "../../options.js";
import { print, printJson } from "../../output.js";
import { withAudit, workspaceOf } from "./common.js";

export function defineReplay(command: Command): void {
  command
    .description("decide every recorded request again, with no effects; exits 1 on a difference")
    .option("--against <file>", "show what this policy would have changed", onePath)
    .action(replay);
}

async function replay(options: CommonOptions & { readonly against?: string }): Promise<void> {
  const { against } = options;
  const result = await withAudit<Replay | Comparison>(options, "Replaying", (audit, onProgress) =>
    against === undefined
      ? audit.replay({ onProgress })
      : audit.replayAgainst(against, { onProgress, workspace: workspaceOf(options) }),
  );
  if (!result.ok) process.exitCode = EXIT.problem;
  if (options.json) return printJson(result);
  if ("changes" in result) printChanges(result);
  else
    for (const { kind, seq, programs, message } of result.findings)
      print(`${kind}: record ${seq}${named(programs)}: ${message}`);
  const { decisions, same, different, undetermined } = result;
  const unexplained = "unexplained" in result ? `; ${result.unexplained} records unexplained` : "";
  print(
    `${decisions} decisions: ${same} same, ${different} different, ${undetermined} undetermined${unexplained}.`,
  );
}

function printChanges({ changes }: Comparison): void {
  for (const [place, { change, rule, was, wasRule, count, examples }] of changes.entries()) {
    if (changes[place - 1]?.change !== change) print(`${change.replace("-", " ")}:`);
    print(`  ${rule}: ${count}, was ${was} by ${wasRule}`);
    for (const { id, programs } of examples) print(`    ${id.slice(0, 8)}${named(programs)}`);
  }
}

function named(programs: readonly string[]): string {
  return programs.length === 0 ? "" : ` (${programs.join(", ")})`;
}
