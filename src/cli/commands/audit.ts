import type { Command } from "commander";
import { defineLog } from "./audit/log.js";
import { definePrune } from "./audit/prune.js";
import { defineReplay } from "./audit/replay.js";
import { defineReport } from "./audit/report.js";
import { defineSuggest } from "./audit/suggest.js";
import { defineVerify } from "./audit/verify.js";

const HELP: string = `
Only prune writes to the state folder. The others also work on a read-only copy.

Examples:
  sallyport audit log --owner agent-1 --since 2h
  sallyport audit verify --head DIGEST
  sallyport audit replay --against next.toml
  sallyport audit report --since 7d --output report.html`;

export function define(command: Command): void {
  command.description("read, verify and replay the journal").addHelpText("after", HELP);
  defineLog(command.command("log"));
  defineVerify(command.command("verify"));
  defineReplay(command.command("replay"));
  defineReport(command.command("report"));
  defineSuggest(command.command("suggest"));
  definePrune(command.command("prune"));
}
