import type { Command } from "commander";
import type { OwnerStatus } from "../../runtime/types.js";
import { type CommonOptions, once } from "../options.js";
import { print, printJson, printTable } from "../output.js";
import { withGate } from "../with-gate.js";
import { realWorkspace, withStore } from "../with-store.js";

export const HELP: string = `
Examples:
  sallyport owners
  sallyport owners --workspace ~/app --json`;

export function define(command: Command): void {
  command
    .description("list the named owners of a workspace")
    .option("--reset <owner>", "make a mapped owner ordinary again", once)
    .action(list);
}

async function list(options: CommonOptions & { readonly reset?: string }): Promise<void> {
  if (options.reset !== undefined) {
    const { resetOwner } = await import("../../store/transactions/instances.js");
    const key = { workspace: realWorkspace(options.workspace), owner: options.reset };
    await withStore(options, (store) => resetOwner(store, key));
  }
  const owners = await withGate(options, (gate) => gate.owners());
  if (options.json) printJson(owners);
  else if (owners.length === 0) print("This workspace has no named owners.");
  else
    printTable([["OWNER", "KIND", "STATE", "GENERATION", "ENTRIES", "JOBS", "QUEUED"], ...owners.map(rowOf)]);
}

function rowOf({ owner, mapped, occupied, generation, entries, jobs, queued }: OwnerStatus): string[] {
  const counts = [generation, entries, jobs, queued].map(String);
  return [
    owner,
    mapped ? "mapped" : "ordinary",
    occupied ? (entries > 0 ? "occupied" : "idle") : "free",
    ...counts,
  ];
}
