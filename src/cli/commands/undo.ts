import type { Command } from "commander";
import { printChanges } from "../changes.js";
import { EXIT } from "../exit-status.js";
import { findCheckpoint } from "../find-checkpoint.js";
import type { CommonOptions } from "../options.js";
import { print, printResult } from "../output.js";
import { withGate } from "../with-gate.js";
import { withRuntime } from "../with-store.js";

export const HELP: string = `
If one of the files has changed since, nothing is undone, and the file is named.
An undo has an id of its own, and can be undone.

Exit status: 0 done; 125 Sallyport's own error; 126 refused.

Examples:
  sallyport undo last
  sallyport undo ID`;

export function define(command: Command): void {
  command
    .description("take back what a command changed in the workspace")
    .argument("<id>", 'the request, or "last"')
    .option("--skip-changed", "leave the files that have changed since, and restore the rest")
    .action(undo);
}

async function undo(given: string, options: CommonOptions & { readonly skipChanged?: true }): Promise<void> {
  const { id, workspace } = await withRuntime(options, (runtime, named) =>
    findCheckpoint(runtime, given, named),
  );
  const result = await withGate({ ...options, workspace }, (gate) =>
    gate.undo(id, { skipChanged: options.skipChanged }),
  );
  if (!options.json && result.changes !== undefined) {
    printChanges(result.changes);
    if (result.status === "done") print(`Undid ${id}. To take that back: sallyport undo ${result.id}`);
  }
  printResult(result, options.json);
  process.exitCode = { done: 0, refused: EXIT.refused, failed: EXIT.ownError }[result.status];
}
