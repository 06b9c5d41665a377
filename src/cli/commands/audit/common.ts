import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { CHOICES } from "../../../audit/record.js";
import type { Audit, LogFilter, ProgressOptions } from "../../../audit/types.js";
import { ENDING_SIGNALS } from "../../exit-status.js";
import { type CommonOptions, once } from "../../options.js";
import { withProgress } from "../../progress.js";

const UNIT_MS: Readonly<Record<string, number>> = {
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: 86_400_000,
  w: 604_800_000,
};

export type FilterOptions = CommonOptions & LogFilter;

/** `label` names the work in the progress line. */
export async function withAudit<Value>(
  { state }: CommonOptions,
  label: string,
  use: (audit: Audit, onProgress: ProgressOptions["onProgress"]) => Promise<Value>,
): Promise<Value> {
  const audit = await (await import("../../../audit/index.js")).openAudit({ state });
  // Dying with it open would leave SQLite's side files, or a private copy, behind.
  const leave = (signal: NodeJS.Signals): void =>
    void audit.close().then(() => process.kill(process.pid, signal));
  for (const signal of ENDING_SIGNALS) process.once(signal, leave);
  return withProgress(label, (onProgress) => use(audit, onProgress)).finally(() => audit.close());
}

export function addFilterOptions(command: Command): Command {
  return command
    .option("--owner <name>", "only this owner's", once)
    .option("--since <time>", "from this time on: a date, or an age such as 2h or 30d", parseMoment)
    .option("--until <time>", "before this time", parseMoment)
    .addOption(new Option("--mode <mode>", "only this mode").choices(CHOICES.mode))
    .addOption(new Option("--decision <decision>", "only this decision").choices(CHOICES.decision))
    .option("--rule <id>", "only where this rule matched", once);
}

export function filterOf(options: FilterOptions): LogFilter {
  const { owner, since, until, mode, decision, rule } = options;
  return { owner, since, until, mode, decision, rule, workspace: workspaceOf(options) };
}

/** The journal may come from another host, where this one has no such folder. */
export function workspaceOf({ workspace }: CommonOptions): string | undefined {
  return workspace && (existsSync(workspace) ? realpathSync.native(workspace) : resolve(workspace));
}

export function parseMoment(text: string, previous: unknown): Date {
  const [, amount, unit = ""] = /^(\d{1,9})([smhdw])$/.exec(once(text, previous)) ?? [];
  const isDate =
    /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d|$)/.test(text) &&
    new Date(text.slice(0, 10)).getUTCDate() === Number(text.slice(8, 10));
  const moment = isDate
    ? new Date(text)
    : new Date(Date.now() - Number(amount) * (UNIT_MS[unit] ?? Number.NaN));
  if (Number.isNaN(moment.getTime()))
    throw new InvalidArgumentError("Expected a time such as 2026-01-31T09:00Z, or an age such as 30d.");
  return moment;
}
