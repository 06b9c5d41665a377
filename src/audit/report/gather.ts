import type { Mode } from "../../machine/classify.js";
import type { DecisionRecord, OutcomeRecord } from "../../store/records.js";
import { commandText, outcomeText } from "../describe.js";
import { isWaiting } from "../record.js";
import type { AuditRecord, ReportCounts } from "../types.js";

const MAX_ROWS: number = 5000;
/** They have a bound of their own, so that other requests cannot crowd them out. */
const MAX_WAIVED_ROWS: number = 500;
const MAX_COMMAND_CHARACTERS: number = 1000;

/** The journal does not record a launch, so these states are inferred from the outcome. */
const STATES_TO: Readonly<Partial<Record<OutcomeRecord["status"], readonly string[]>>> = {
  exited: ["running", "settled"],
  "timed-out": ["running", "settled"],
  failed: ["settled"],
};

/** One request, as its last record leaves it. */
export interface RequestRow {
  readonly id: string;
  readonly atMs: number;
  readonly owner: string;
  readonly workspace: string;
  readonly command: string;
  readonly mode: Mode;
  readonly decision: keyof ReportCounts[Mode];
  readonly rule: string;
  readonly waived: boolean;
  readonly approval: string | null;
  path: readonly string[];
  outcome: string;
  endMs: number;
}

export interface Gathered {
  /** The newest, oldest first. */
  readonly rows: readonly RequestRow[];
  readonly waivedRows: readonly RequestRow[];
  readonly counts: ReportCounts;
  readonly requests: number;
  readonly waived: number;
}

export async function gather(records: AsyncIterable<AuditRecord>): Promise<Gathered> {
  const none = (): Record<RequestRow["decision"], number> => ({ allow: 0, ask: 0, deny: 0, undecided: 0 });
  const counts = { "fresh-instance": none(), "occupied-container": none(), "host-native": none() };
  const [rows, waivedRows] = [new Map<string, RequestRow>(), new Map<string, RequestRow>()];
  const waiting = new Map<string, Pick<RequestRow, "mode" | "decision">>();
  let [requests, waived] = [0, 0];

  for await (const record of records) {
    if (record.kind === "outcome") {
      const row = rows.get(record.id) ?? waivedRows.get(record.id);
      if (row !== undefined) settle(row, record);
    }
    if (record.kind !== "decision") continue;
    const row = rowOf(record);
    const { id, mode, decision } = row;
    // A request that waited is counted once, by its last record.
    const earlier = waiting.get(id);
    if (earlier === undefined) requests += 1;
    else counts[earlier.mode][earlier.decision] -= 1;
    counts[mode][decision] += 1;
    if (isWaiting(record)) waiting.set(id, { mode, decision });
    else waiting.delete(id);
    keep(rows, row, MAX_ROWS);
    if (row.waived) keep(waivedRows, row, MAX_WAIVED_ROWS);
    waived += Number(row.waived);
  }
  return { rows: [...rows.values()], waivedRows: [...waivedRows.values()], counts, requests, waived };
}

function rowOf({ id, atMs, request, conclusion, approval }: DecisionRecord): RequestRow {
  const { state, mode, decision, decidedBy, code, path } = conclusion;
  const isAdmitted = state === "admitted";
  return {
    id,
    atMs,
    owner: request.owner ?? "(one-off)",
    workspace: request.workspace,
    command: cut(commandText(request.invocation)),
    mode,
    decision: decision ?? "undecided",
    rule: decidedBy ?? (path.includes("evaluating") ? "(default)" : ""),
    waived: isAdmitted && conclusion.waived === true,
    approval: approval?.state ?? null,
    path: isAdmitted ? [...path, "admitted"] : path,
    outcome: isAdmitted ? "no outcome yet" : (code ?? state),
    endMs: atMs,
  };
}

function settle(row: RequestRow, outcome: OutcomeRecord): void {
  row.outcome = outcomeText(outcome);
  row.endMs = Math.max(row.atMs, outcome.atMs);
  if (row.path.at(-1) === "admitted")
    row.path = [...row.path, ...(STATES_TO[outcome.status] ?? ["?", "settled"])];
}

function cut(text: string): string {
  const left = text.length - MAX_COMMAND_CHARACTERS;
  // A plain slice would keep the whole text alive.
  return left <= 0 ? text : `${Buffer.from(text.slice(0, MAX_COMMAND_CHARACTERS))} [${left} more characters]`;
}

function keep(rows: Map<string, RequestRow>, row: RequestRow, bound: number): void {
  rows.delete(row.id);
  rows.set(row.id, row);
  if (rows.size > bound) rows.delete(rows.keys().next().value as string);
}
