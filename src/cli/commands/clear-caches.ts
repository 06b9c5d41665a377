import type { Command } from "commander";
import type { CommonOptions } from "../options.js";
import { print, printJson } from "../output.js";
import { withGate } from "../with-gate.js";

export const HELP: string = `
Examples:
  sallyport clear-caches agent-1`;

export function define(command: Command): void {
  command
    .description("remove an owner's npm, pip and cargo caches")
    .argument("<owner>", "an owner of the workspace")
    .action(clear);
}

async function clear(owner: string, options: CommonOptions): Promise<void> {
  await withGate(options, (gate) => gate.clearCaches(owner));
  if (options.json) printJson({ owner });
  else print(`Cleared the caches of ${owner}`);
}
