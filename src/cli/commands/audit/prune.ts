import type { Command } from "commander";
import { usageError } from "../../failure.js";
import type { CommonOptions } from "../../options.js";
import { print, printJson } from "../../output.js";
import { withProgress } from "../../progress.js";
import { parseMoment } from "./common.js";

export function definePrune(command: Command): void {
  command
    .description("remove old records, and keep the rest verifiable")
    .requiredOption("--before <time>", "a date, or an age such as 90d", parseMoment)
    .action(prune);
}

async function prune({
  state,
  workspace,
  before,
  json,
}: CommonOptions & { readonly before: Date }): Promise<void> {
  if (workspace !== undefined)
    throw usageError("All workspaces share one chain, so prune takes no --workspace.");
  const { pruneJournal } = await import("../../../audit/index.js");
  const result = await withProgress("Verifying", (onProgress) => pruneJournal({ state, before, onProgress }));
  if (json) printJson(result);
  else print(`Removed ${result.removed} records.`);
}
