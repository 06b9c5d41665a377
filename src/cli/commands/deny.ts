import type { Command } from "commander";
import { recordAnswer } from "../../store/transactions/approvals.js";
import type { CommonOptions } from "../options.js";
import { print, printJson } from "../output.js";
import { withStore } from "../with-store.js";

export const HELP: string = `
Examples:
  sallyport deny ID`;

export function define(command: Command): void {
  command
    .description("decline a pending approval, or take back a grant")
    .argument("<id>", "from `sallyport approvals`, or the refusal")
    .action(deny);
}

async function deny(id: string, options: CommonOptions): Promise<void> {
  await withStore(options, (store, workspace) =>
    recordAnswer(store, { id, workspace, via: "cli" }, "denied"),
  );
  if (options.json) printJson({ id, state: "denied" });
  else print("Denied.");
}
