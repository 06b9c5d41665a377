import type { Command } from "commander";
import { EXIT, exitStatusOf } from "../exit-status.js";
import { type CommonOptions, parseDurationMs } from "../options.js";
import { printResult, warn } from "../output.js";
import { withJobs } from "../with-store.js";

export const HELP: string = `
Examples:
  sallyport wait ID --timeout 1m`;

export function define(command: Command): void {
  command
    .description("wait for a job, and exit as it did")
    .argument("<id>", "the job")
    .option("--timeout <duration>", "exit 124 after this long, and leave the job running", parseDurationMs)
    .action(wait);
}

async function wait(id: string, options: CommonOptions & { readonly timeout?: number }): Promise<void> {
  const result = await withJobs(options, (jobs) => jobs.wait(id, { timeoutMs: options.timeout }));
  printResult(result, options.json);
  if (result.status === "running" && !options.json) warn("The job is still running.");
  process.exitCode = result.status === "running" ? EXIT.timedOut : exitStatusOf(result, null);
}
