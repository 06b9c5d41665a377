import { existsSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { Command } from "commander";
import { messageOf } from "../../../errors.js";
import { isWithin } from "../../../paths.js";
import { usageError } from "../../failure.js";
import { onePath } from "../../options.js";
import { print, printJson } from "../../output.js";
import { addFilterOptions, type FilterOptions, filterOf, withAudit } from "./common.js";

export function defineReport(command: Command): void {
  addFilterOptions(command)
    .description("write one self-contained HTML page about the recorded requests")
    .option("-o, --output <file>", "where to write the page (default: stdout)", onePath)
    .action(report);
}

async function report(options: FilterOptions & { readonly output?: string }): Promise<void> {
  const { output, json } = options;
  const result = await withAudit(options, "Reading", (audit, onProgress) =>
    audit.report({ ...filterOf(options), onProgress }),
  );
  if (output === undefined) return json ? printJson(result) : void process.stdout.write(result.html);

  const { html, ...figures } = result;
  const { stateFolder } = await import("../../../audit/options.js");
  try {
    const place = realpathSync.native(existsSync(output) ? output : dirname(resolve(output)));
    if (isWithin(place, realpathSync.native(stateFolder(options.state))))
      throw new Error("it is in the state folder");
    // The page holds the commands, so it is as private as the journal.
    writeFileSync(output, html, { mode: 0o600 });
  } catch (error) {
    throw usageError(`Cannot write ${output}: ${messageOf(error)}.`);
  }
  if (json) printJson({ ...figures, output: resolve(output) });
  else print(`Wrote ${output}: ${figures.requests} requests, ${figures.shown} of them shown.`);
}
