import type { Command } from "commander";
import { usageError } from "../failure.js";
import type { CommonOptions } from "../options.js";
import { printJson } from "../output.js";
import { withGate } from "../with-gate.js";
import { withJobs } from "../with-store.js";

export const HELP: string = `
Examples:
  sallyport send ID 'print(1 + 1)'
  sallyport send ID --end`;

export function define(command: Command): void {
  command
    .description("write a line to the stdin of a job that was started with --stdin, and record it")
    .argument("<id>", "the job")
    .argument("[line]", "the text, to which a newline is added")
    .option("--end", "then close the job's stdin")
    .action(send);
}

async function send(
  id: string,
  line: string | undefined,
  options: CommonOptions & { readonly end?: true },
): Promise<void> {
  if (line === undefined && !options.end) throw usageError("Give a line, --end, or both.");
  const workspace = await withJobs(options, (jobs) => jobs.workspaceOf(id));
  await withGate({ ...options, workspace }, (gate) =>
    gate.send(id, line === undefined ? "" : `${line}\n`, { end: options.end }),
  );
  if (options.json) printJson({ id });
}
