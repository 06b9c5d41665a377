// The subcommands that show what the journal holds.

import { once } from "node:events";
import { existsSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { entryLines, summaryLine } from "../../../audit/describe.js";
import type { LogFilter } from "../../../audit/types.js";
import { Undos } from "../../../audit/undos.js";
import { messageOf } from "../../../errors.js";
import { isWithin } from "../../../paths.js";
import { usageError } from "../../failure.js";
import type { CommonOptions } from "../../options.js";
import { print, printJson, printLines } from "../../output.js";
import { type SourceOptions, withAudit, withFolderAudit, workspaceOf } from "./common.js";

type FilterOptions = SourceOptions & LogFilter;

export async function log(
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
    const undos = new Undos();
    const readerLeft = new AbortController();
    process.stdout.once("error", () => readerLeft.abort());
    for await (const record of audit.log({ ...filter, workspace, follow, signal: readerLeft.signal })) {
      if (json) printJson(record);
      else print(summaryLine(record, undos.targetOf(record)));
      if (process.stdout.writableNeedDrain) await once(process.stdout, "drain").catch(() => {});
    }
  });
}

export async function report(options: FilterOptions & { readonly output?: string }): Promise<void> {
  const { output, json } = options;
  const result = await withAudit(options, "Reading", (audit, onProgress) =>
    audit.report({ ...filterOf(options), onProgress }),
  );
  if (output === undefined) return json ? printJson(result) : void process.stdout.write(result.html);

  const { html, ...figures } = result;
  const { stateFolder } = await import("../../../audit/options.js");
  try {
    const place = realpathSync.native(existsSync(output) ? output : dirname(resolve(output)));
    const state = stateFolder(options.state);
    if (existsSync(state) && isWithin(place, realpathSync.native(state)))
      throw new Error("it is in the state folder");
    // The page holds the commands, so it is as private as the journal.
    writeFileSync(output, html, { mode: 0o600 });
  } catch (error) {
    throw usageError(`Cannot write ${output}: ${messageOf(error)}.`);
  }
  if (json) printJson({ ...figures, output: resolve(output) });
  else print(`Wrote ${output}: ${figures.requests} requests, ${figures.shown} of them shown.`);
}

export async function suggest(options: CommonOptions & { readonly minApprovals?: number }): Promise<void> {
  const { policy, minApprovals } = options;
  const result = await withFolderAudit(options, "Reading", (audit, onProgress) =>
    audit.suggest({ policy, minApprovals, workspace: workspaceOf(options), onProgress }),
  );
  if (options.json) return printJson(result);
  // All of it is TOML, ready to be read and pasted.
  for (const { rule, approvals, denials } of result.rules) {
    print(`# Approved ${approvals} times${denials === 0 ? "" : `, and DECLINED ${denials}`}.`);
    printLines(rule);
  }
  if (result.rules.length === 0) print("# No command that a new rule could allow was approved often enough.");
  for (const id of result.neverMatched) print(`# Rule ${id} matched none of ${result.requests} requests.`);
}

function filterOf(options: FilterOptions): LogFilter {
  const { owner, since, until, mode, decision, rule } = options;
  return { owner, since, until, mode, decision, rule, workspace: workspaceOf(options) };
}
