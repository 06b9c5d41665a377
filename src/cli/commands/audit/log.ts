import { once } from "node:events";
import type { Command } from "commander";
import { entryLines, summaryLine } from "../../../audit/describe.js";
import { usageError } from "../../failure.js";
import { print, printJson } from "../../output.js";
import { addFilterOptions, type FilterOptions, filterOf, withAudit } from "./common.js";

export function defineLog(command: Command): void {
  addFilterOptions(command)
    .description("print the journal's records, or one request in full")
    .argument("[id]", "a request; its first eight characters are enough")
    .option("-f, --follow", "go on with new records as they come")
    .action(log);
}

async function log(
  id: string | undefined,
  options: FilterOptions & { readonly follow?: true },
): Promise<void> {
  const { json, follow } = options;
  if (id !== undefined && follow) throw usageError("--follow goes with no id.");
  const { workspace, ...filter } = filterOf(options);
  if (id !== undefined && Object.values(filter).some((value) => value !== undefined))
    throw usageError("Give an id or filters, not both.");
  await withAudit(options, "Reading", async (audit) => {
    if (id !== undefined) {
      const records = await audit.entry(id);
      if (json) for (const record of records) printJson(record);
      else for (const line of entryLines(records)) print(line);
      return;
    }
    const readerLeft = new AbortController();
    process.stdout.once("error", () => readerLeft.abort());
    for await (const record of audit.log({ ...filter, workspace, follow, signal: readerLeft.signal })) {
      if (json) printJson(record);
      else print(summaryLine(record));
      if (process.stdout.writableNeedDrain) await once(process.stdout, "drain").catch(() => {});
    }
  });
}
