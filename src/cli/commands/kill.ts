import type { Command } from "commander";
import type { CommonOptions } from "../options.js";
import { print, printJson } from "../output.js";
import { withJobs } from "../with-store.js";

export const HELP: string = `
Examples:
  sallyport kill ID`;

export function define(command: Command): void {
  command.description("end a job and all that it started").argument("<id>", "the job").action(kill);
}

async function kill(id: string, options: CommonOptions): Promise<void> {
  const result = await withJobs(options, (jobs) => jobs.kill(id));
  if (options.json) printJson(result);
  else print(result.status === "killed" ? `Killed ${id}` : `Job ${id} had already ended: ${result.status}`);
}
