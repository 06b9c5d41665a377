import type { Command } from "commander";
import { printChanges } from "../changes.js";
import { findCheckpoint } from "../find-checkpoint.js";
import type { CommonOptions } from "../options.js";
import { print, printJson, printLines } from "../output.js";
import { withRuntime } from "../with-store.js";

export const HELP: string = `
The id may be cut short, as \`sallyport audit log\` prints it. "last" is this
workspace's latest command that changed anything.

Examples:
  sallyport changes last
  sallyport changes ID --no-diff`;

export function define(command: Command): void {
  command
    .description("show what a command changed in the workspace")
    .argument("<id>", 'the request, or "last"')
    .option("--no-diff", "only list the files")
    .action(changes);
}

async function changes(given: string, options: CommonOptions & { readonly diff: boolean }): Promise<void> {
  const { changesOf } = await import("../../runtime/changes.js");
  const result = await withRuntime(options, async (runtime, named) => {
    const { id, workspace } = await findCheckpoint(runtime, given, named);
    return { id, workspace, ...(await changesOf(runtime, workspace, id, { diff: options.diff })) };
  });
  if (options.json) return printJson(result);
  print(`Changes of ${result.id} in ${result.workspace}`);
  printChanges(result);
  // A tab is harmless, and a diff of indented code is unreadable without it.
  if (result.diff) printLines(`\n${result.diff.slice(0, -1).replaceAll("\t", "    ")}`);
}
