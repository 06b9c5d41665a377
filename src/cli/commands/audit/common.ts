import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { isatty } from "node:tty";
import type { FleetAudit, Unreadable } from "../../../audit/fleet/types.js";
import type { Audit, ProgressOptions } from "../../../audit/types.js";
import { ENDING_SIGNALS, EXIT } from "../../exit-status.js";
import { usageError } from "../../failure.js";
import type { CommonOptions } from "../../options.js";
import { warn } from "../../output.js";

const FIRST_SHOWN_MS: number = 500;
const REDRAWN_MS: number = 100;

export interface SourceOptions extends CommonOptions {
  readonly from?: string;
  readonly gate?: string;
}

type Use<Opened, Value> = (audit: Opened, onProgress: ProgressOptions["onProgress"]) => Promise<Value>;

/** Reads a fleet if there is `--from`, and else the state folder. `label` names the work in the progress line. */
export async function withAudit<Value>(
  options: SourceOptions,
  label: string,
  use: Use<Audit | FleetAudit, Value>,
): Promise<Value> {
  const { from, gate } = options;
  if (from === undefined && gate !== undefined) throw usageError("--gate goes with --from.");
  if (from === undefined) return withFolderAudit(options, label, use);
  const named = new Set<string>();
  const onUnreadable = ({ gate, gateId, seq }: Unreadable): void => {
    process.exitCode = EXIT.problem;
    if (!named.has(gateId))
      warn(`Gate ${gate}: Record ${seq} cannot be read. It is left out, as are any others like it.`);
    named.add(gateId);
  };
  const fleet = await (await import("../../../audit/index.js")).openFleet({ from, gate, onUnreadable });
  return withProgress(label, (onProgress) => use(fleet, onProgress)).finally(() => fleet.close());
}

export async function withFolderAudit<Value>(
  { state }: CommonOptions,
  label: string,
  use: Use<Audit, Value>,
): Promise<Value> {
  const audit = await (await import("../../../audit/index.js")).openAudit({ state });
  // Dying with it open would leave SQLite's side files, or a private copy, behind.
  const leave = (signal: NodeJS.Signals): void =>
    void audit.close().then(() => process.kill(process.pid, signal));
  for (const signal of ENDING_SIGNALS) process.once(signal, leave);
  return withProgress(label, (onProgress) => use(audit, onProgress)).finally(() => audit.close());
}

/** The journal may come from another host, where this one has no such folder. */
export function workspaceOf({ workspace }: CommonOptions): string | undefined {
  return workspace && (existsSync(workspace) ? realpathSync.native(workspace) : resolve(workspace));
}

/** Shows how far a long run has come, on one line of a terminal's stderr, and wipes it at the end. */
export async function withProgress<Value>(
  label: string,
  work: (report: ProgressOptions["onProgress"]) => Promise<Value>,
): Promise<Value> {
  let nextMs = isatty(2) ? performance.now() + FIRST_SHOWN_MS : Number.POSITIVE_INFINITY;
  let wasShown = false;
  try {
    return await work(({ done, total }) => {
      if (performance.now() < nextMs) return;
      [nextMs, wasShown] = [performance.now() + REDRAWN_MS, true];
      process.stderr.write(`\r${label}: ${done} of ${total} (${Math.floor((100 * done) / total)}%)`);
    });
  } finally {
    if (wasShown) process.stderr.write("\r\u001b[K");
  }
}
