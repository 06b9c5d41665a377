// The subcommands that check, shorten or mend the journal.

import { spanText } from "../../../audit/breaks.js";
import type { FleetVerification } from "../../../audit/fleet/types.js";
import type { Comparison, Replay, Verification } from "../../../audit/types.js";
import { EXIT } from "../../exit-status.js";
import { usageError } from "../../failure.js";
import type { CommonOptions } from "../../options.js";
import { print, printJson } from "../../output.js";
import { type SourceOptions, withAudit, withProgress, workspaceOf } from "./common.js";
import { printFleetVerification } from "./fleet.js";

export async function verify(options: SourceOptions & { readonly head?: string }): Promise<void> {
  const result = await withAudit<Verification | FleetVerification>(
    options,
    "Verifying",
    (audit, onProgress) => audit.verify({ head: options.head, onProgress }),
  );
  if (!result.ok) process.exitCode = EXIT.problem;
  if (options.json) return printJson(result);
  if ("gates" in result) return printFleetVerification(result);
  for (const { kind, message } of result.faults) print(`${kind}: ${message}`);
  for (const { seq, setAside } of result.recoveries)
    print(`recovered: At record ${seq}, from a damaged database that lies in ${setAside}.`);
  if (!result.ok) print(`Intact records: ${result.intact.map(spanText).join(", ") || "none"}.`);
  if (!result.ok && result.faults.every(({ kind }) => kind === "lost"))
    print("To accept this loss, keep the head below, and pass it as --head from now on.");
  const pruned = result.prunedThrough === 0 ? "" : `, after ${result.prunedThrough} that were pruned`;
  print(`${result.ok ? "The chain holds" : "The journal is NOT sound"}: ${result.records} records${pruned}.`);
  print(`head ${result.head}`);
}

export async function replay(options: SourceOptions & { readonly against?: string }): Promise<void> {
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
    for (const { kind, gate, seq, programs, message } of result.findings)
      print(`${kind}: record ${seq}${onGate(gate)}${named(programs)}: ${message}`);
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
    for (const { id, gate, programs } of examples)
      print(`    ${id.slice(0, 8)}${onGate(gate)}${named(programs)}`);
  }
}

function onGate(gate: string | undefined): string {
  return gate === undefined ? "" : ` on gate ${gate}`;
}

function named(programs: readonly string[]): string {
  return programs.length === 0 ? "" : ` (${programs.join(", ")})`;
}

export async function prune({
  state,
  workspace,
  before,
  json,
}: CommonOptions & { readonly before: Date }): Promise<void> {
  if (workspace !== undefined)
    throw usageError("All workspaces share one chain, so prune takes no --workspace.");
  const { pruneJournal } = await import("../../../audit/index.js");
  const result = await withProgress("Verifying", (onProgress) => pruneJournal({ state, before, onProgress }));
  if (json) return printJson(result);
  const { removed, jobs, checkpoints, jobsKept, unshippedKept } = result;
  print(`Removed ${removed} records, ${jobs} jobs with their logs, and ${checkpoints} checkpoints.`);
  if (unshippedKept > 0)
    print(
      `${unshippedKept} earlier records are not yet shipped, and stay. \`audit ship --stop\` lets them go.`,
    );
  if (jobsKept > 0) print(`${jobsKept} earlier jobs had not ended by then, and keep their logs.`);
}

export async function recover({ state, workspace, json }: CommonOptions): Promise<void> {
  if (workspace !== undefined)
    throw usageError("All workspaces share one database, so recover takes no --workspace.");
  const { recoverState } = await import("../../../audit/index.js");
  const { journal, checkpoints } = await recoverState({ state });
  if (json) return printJson({ journal, checkpoints });
  if (journal === null && checkpoints.length === 0) print("No database is damaged. Nothing was changed.");
  if (journal !== null) {
    print(
      `Recovered state.db, and wrote that in record ${journal.seq}. The damaged file lies in ${journal.setAside}.`,
    );
    if (journal.lost.length > 0) print(`Lost records: ${journal.lost.map(spanText).join(", ")}.`);
    if (journal.incomplete.length === 0) print("Every row could be read.");
    else print(`These tables may lack rows: ${journal.incomplete.join(", ")}.`);
  }
  for (const folder of checkpoints)
    print(
      `A workspace's checkpoints were damaged, and lie in ${folder}. Its earlier commands can no longer be undone.`,
    );
}
