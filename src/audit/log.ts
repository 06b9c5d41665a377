import { setTimeout as sleep } from "node:timers/promises";
import { SallyportError } from "../errors.js";
import type { DecisionRecord, JournalRecord } from "../store/records.js";
import type { Archive, Row } from "./archive.js";
import { recordOf } from "./record.js";
import type { AuditLogOptions, AuditRecord, LogFilter } from "./types.js";

const FOLLOW_POLL_MS: number = 200;
/** How many selected requests and approvals are remembered, to select their later records. */
const MAX_FOLLOWED: number = 100_000;

export interface LogSettings extends AuditLogOptions {
  isStopped(): boolean;
}

/** Mode, decision and rule select decisions. Their answers, inputs and outcomes come along. */
export async function* log(archive: Archive, settings: LogSettings): AsyncGenerator<AuditRecord> {
  const { follow, isStopped, onProgress, mode, decision, rule } = settings;
  const followed = new Set<string>();
  const isSelected = (record: JournalRecord): boolean => {
    if ((mode ?? decision ?? rule) === undefined) return true;
    if (record.kind === "outcome") return followed.delete(record.id);
    if (record.kind !== "decision") return "id" in record && followed.has(record.id);
    if (!hasConclusion(record, settings)) return false;
    if (record.conclusion.state === "admitted") followed.add(record.id);
    if (record.approval?.id) followed.add(record.approval.id);
    for (const id of followed) if (followed.size <= MAX_FOLLOWED || !followed.delete(id)) break;
    return true;
  };

  let after = archive.start().throughSeq;
  do {
    for await (const row of archive.rows({ after, onProgress })) {
      if (isStopped()) return;
      const record = withPlace(row);
      after = row.seq;
      if (isSelected(record) && isInScope(record, settings)) yield record;
    }
    if (follow) await sleep(FOLLOW_POLL_MS);
  } while (follow && !isStopped());
}

/** Every record of one request, and the answers to its approvals. `id` may be cut short. */
export async function entry(archive: Archive, id: string): Promise<AuditRecord[]> {
  const records = await recordsWithId(archive, id);
  if (records.length === 0) throw new SallyportError("not-found", "No record has this id.");
  if (new Set(records.map((record) => "id" in record && record.id)).size > 1) {
    throw new SallyportError("invalid-options", "Several ids begin like this one. Give more of it.");
  }
  const approvals = new Set(
    records.flatMap((record) => (record.kind === "decision" && record.approval?.id) || []),
  );
  for (const approvalId of approvals) records.push(...(await recordsWithId(archive, approvalId)));
  return records.sort((left, right) => left.seq - right.seq);
}

async function recordsWithId(archive: Archive, start: string): Promise<AuditRecord[]> {
  const records: AuditRecord[] = [];
  for await (const row of archive.rows({ holding: `"id":"${start}` })) {
    const record = withPlace(row);
    if ("id" in record && record.id.startsWith(start)) records.push(record);
  }
  return records;
}

function withPlace(row: Row): AuditRecord {
  return { ...recordOf(row), seq: row.seq, hash: row.hash };
}

function hasConclusion(
  { conclusion, approval }: DecisionRecord,
  { mode, decision, rule }: LogFilter,
): boolean {
  // An answered ask matches both "ask" and its final decision.
  const isDecided =
    decision === undefined ||
    decision === conclusion.decision ||
    (decision === "ask" && approval !== undefined);
  return (
    isDecided &&
    (mode ?? conclusion.mode) === conclusion.mode &&
    (rule === undefined || conclusion.rules.includes(rule))
  );
}

function isInScope(record: JournalRecord, { owner, workspace, since, until }: LogFilter): boolean {
  if ((since && record.atMs < since.getTime()) || (until && record.atMs >= until.getTime())) return false;
  const key = record.kind === "decision" ? record.request : "workspace" in record ? record : null;
  return (
    (owner === undefined || owner === key?.owner) && (workspace === undefined || workspace === key?.workspace)
  );
}
