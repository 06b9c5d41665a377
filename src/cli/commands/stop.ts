import type { Command } from "commander";
import { checkOwner } from "../../gate/request.js";
import { signalStatus } from "../exit-status.js";
import { Interruption } from "../interruption.js";
import type { CommonOptions } from "../options.js";
import { print, printJson } from "../output.js";
import { realWorkspace, withRuntime } from "../with-store.js";

export const HELP: string = `
Examples:
  sallyport stop agent-1
  sallyport stop agent-1 --drain`;

export function define(command: Command): void {
  command
    .description("end all that an owner runs, and free its instance")
    .argument("<owner>", "an owner of the workspace")
    .option("--drain", "take no more entries, and let the running ones end by themselves")
    .action(stop);
}

async function stop(owner: string, options: CommonOptions & { readonly drain?: true }): Promise<void> {
  checkOwner(owner);
  const { stopOwner } = await import("../../runtime/instances.js");
  const key = { workspace: realWorkspace(options.workspace), owner };
  const interruption = new Interruption();
  const result = await withRuntime(options, (runtime) =>
    stopOwner(runtime, key, options.drain ?? false, interruption.signal),
  );
  if (interruption.received !== null && !result.stopped)
    process.exitCode = signalStatus(interruption.received);
  if (options.json) printJson(result);
  else if (result.stopped) print(`Stopped ${owner}; entries ended: ${result.ended.length}`);
  else if (interruption.received === null) print(`${owner} has nothing to stop in this workspace.`);
}
