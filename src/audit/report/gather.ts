import type { Mode } from "../../machine/classify.js";
import type { ChangesRecord, DecisionRecord, OutcomeRecord } from "../../store/records.js";
import { changedFiles, countsText, type Field, heldFiles, reviewText } from "../changed-files.js";
import { commandText, outcomeText } from "../describe.js";
import { approvalIdsOf, isWaiting } from "../record.js";
import type { Source } from "../source.js";
import type { AuditRecord, OfGate, ReportCounts } from "../types.js";
import { undoneText } from "../undos.js";
import { isAboutNetwork, NetworkUse } from "./network.js";
import { Questions } from "./questions.js";

export const MAX_ROWS: number = 5000;
/** They have a bound of their own, so that other requests cannot crowd them out. */
export const MAX_WAIVED_ROWS: number = 500;
const MAX_COMMAND_CHARACTERS: number = 1000;
/** Of each kind of change. */
const MAX_PATHS: number = 10;
/** Of one request. A job may have any number. */
const MAX_HELD_RECORDS: number = 16;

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
  /** Only in a fleet's report. */
  readonly gate: string | undefined;
  readonly owner: string;
  readonly workspace: string;
  readonly command: string;
  readonly mode: Mode | "undo";
  /** Of an undo: the id of the entry to take back. */
  readonly target: string | undefined;
  readonly decision: keyof ReportCounts[Mode];
  readonly rule: string;
  readonly waived: boolean;
  readonly approval: string | null;
  readonly approvalIds: readonly string[];
  /** Who answered, and why. */
  readonly answers: string[];
  /** One for each record of changes. */
  readonly changes: { readonly counts: string; readonly files: readonly Field[] }[];
  /** The last records of what was held, and of its review. */
  readonly held: RequestRow["changes"];
  /** Absent if it never connected. */
  network?: NetworkUse;
  readonly unprotect: readonly string[];
  /** The last undo of this request to have ended. */
  undoneBy?: { readonly undo: RequestRow; readonly text: string };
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
  readonly undos: number;
  /** The gates of which a record was left out. */
  readonly incomplete?: readonly string[];
}

export function noCounts(): Record<Mode, Record<RequestRow["decision"], number>> {
  const none = (): Record<RequestRow["decision"], number> => ({ allow: 0, ask: 0, deny: 0, undecided: 0 });
  return { "fresh-instance": none(), "occupied-container": none(), "host-native": none() };
}

export async function gather(source: Source, records: AsyncIterable<AuditRecord>): Promise<Gathered> {
  const counts = noCounts();
  const [rows, waivedRows] = [new Map<string, RequestRow>(), new Map<string, RequestRow>()];
  const waiting = new Map<string, { mode: Mode; decision: RequestRow["decision"] }>();
  const questions = new Questions();
  let [requests, waived, undos] = [0, 0, 0];
  const find = (id: string = ""): RequestRow | undefined => rows.get(id) ?? waivedRows.get(id);

  const add = (record: AuditRecord): void => {
    if (record.kind === "changes") find(record.id)?.changes.push(changesOf(record));
    if (record.kind === "held" || record.kind === "review") {
      const held = find(record.id)?.held ?? [];
      const counts = `${record.count} ${record.kind === "held" ? "held" : reviewText(record)}`;
      if (held.push({ counts, files: heldFiles(record, MAX_PATHS) }) > MAX_HELD_RECORDS) held.shift();
    }
    if (isAboutNetwork(record)) {
      const row = find(record.id);
      if (row !== undefined) row.network = (row.network ?? new NetworkUse()).add(record);
    }
    if (record.kind === "outcome") {
      const row = find(record.id);
      if (row !== undefined) settle(row, record, find(row.target));
    }
    if (record.kind !== "decision") return;
    const row = rowOf(record);
    const { id, mode, decision } = row;
    keep(rows, row, MAX_ROWS);
    if (mode === "undo") {
      [requests, undos] = [requests + 1, undos + 1];
      return;
    }
    // A request that waited is counted once, by its last record.
    const earlier = waiting.get(id);
    if (earlier === undefined) requests += 1;
    else counts[earlier.mode][earlier.decision] -= 1;
    counts[mode][decision] += 1;
    if (isWaiting(record)) waiting.set(id, { mode, decision });
    else waiting.delete(id);
    // So is one that was refused for want of an answer, and sent again with it.
    for (const asked of questions.settledBy(record)) {
      rows.delete(asked.id);
      counts[asked.mode].ask -= 1;
      requests -= 1;
    }
    if (row.waived) keep(waivedRows, row, MAX_WAIVED_ROWS);
    waived += Number(row.waived);
  };
  for await (const record of records) source.attempt(record.seq, () => add(record));
  return { rows: [...rows.values()], waivedRows: [...waivedRows.values()], counts, requests, waived, undos };
}

function rowOf(record: DecisionRecord & OfGate): RequestRow {
  const { id, atMs, request, conclusion, approval, unprotect = [] } = record;
  const { state, mode, decision, decidedBy, code, path } = conclusion;
  const isAdmitted = state === "admitted";
  const { undo: target } = request;
  return {
    id,
    atMs,
    gate: record.gate,
    owner: request.owner ?? (target === undefined ? "(one-off)" : "(operator)"),
    workspace: request.workspace,
    command: cut(target === undefined ? commandText(request.invocation) : `Undo of ${target.slice(0, 8)}`),
    mode: target === undefined ? mode : "undo",
    target,
    changes: [],
    held: [],
    unprotect: target === undefined ? unprotect : [],
    decision: decision ?? "undecided",
    rule: decidedBy ?? (path.includes("evaluating") ? "(default)" : ""),
    waived: isAdmitted && conclusion.waived === true,
    approval: approval?.state ?? null,
    approvalIds: approvalIdsOf(record),
    answers: [],
    path: isAdmitted ? [...path, "admitted"] : path,
    outcome: isAdmitted ? "no outcome yet" : (code ?? state),
    endMs: atMs,
  };
}

function changesOf(record: ChangesRecord): RequestRow["changes"][number] {
  return { counts: countsText(record), files: changedFiles(record, MAX_PATHS) };
}

function settle(row: RequestRow, outcome: OutcomeRecord, undone: RequestRow | undefined): void {
  if (undone !== undefined) undone.undoneBy = { undo: row, text: undoneText(outcome) };
  row.outcome = outcomeText(outcome, row.mode === "undo");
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
