import { setTimeout as sleep } from "node:timers/promises";
import { SallyportError } from "../errors.js";
import { approvalIdsOf, recordOf } from "./record.js";
import { selector } from "./select.js";
import type { Row, Source, Sources } from "./source.js";
import type { AuditLogOptions, AuditRecord } from "./types.js";

const FOLLOW_POLL_MS: number = 200;
/** Each costs a pass over the journal. */
const MAX_UNDOS: number = 16;

export interface LogSettings extends AuditLogOptions {
  isStopped(): boolean;
}

export async function* log(source: Source, settings: LogSettings): AsyncGenerator<AuditRecord> {
  const { follow, isStopped, onProgress } = settings;
  const isSelected = selector(settings);
  let after = source.start().throughSeq;
  do {
    for await (const row of source.rows({ after, onProgress })) {
      if (isStopped()) return;
      after = row.seq;
      const record = selected(source, row, isSelected);
      if (record !== undefined) yield record;
    }
    if (follow) await sleep(FOLLOW_POLL_MS);
  } while (follow && !isStopped());
}

/** Every record of one request, the answers to its approvals, and its undos. `id` may be cut short. */
export async function entry(sources: Sources, id: string): Promise<AuditRecord[]> {
  const [found, ids] = [[] as AuditRecord[], new Set<string | false>()];
  for await (const source of sources) {
    const records = await recordsWithId(source, id);
    for (const record of records) ids.add("id" in record && record.id);
    if (ids.size > 1)
      throw new SallyportError("invalid-options", "Several ids begin like this one. Give more of it.");
    if (records.length > 0) found.push(...(await withRelated(source, id, records)));
  }
  if (found.length === 0) throw new SallyportError("not-found", "No record has this id.");
  return found;
}

async function withRelated(source: Source, id: string, records: AuditRecord[]): Promise<AuditRecord[]> {
  const approvals = new Set(records.flatMap(approvalIdsOf));
  for (const approvalId of approvals) records.push(...(await recordsWithId(source, approvalId)));
  for (const undoId of await undosOf(source, id))
    records.push(...(await recordsWithId(source, undoId)).filter(({ kind }) => kind !== "changes"));
  return records.sort((left, right) => left.seq - right.seq);
}

/** The last ones that were admitted, with the undos of those undos. */
async function undosOf(source: Source, start: string): Promise<string[]> {
  const ids: string[] = [];
  for await (const row of source.rows({ holding: '"undo":"' })) {
    const record = source.attempt(row.seq, () => recordOf(row));
    if (record?.kind !== "decision" || record.conclusion.state !== "admitted") continue;
    const { undo = "" } = record.request;
    if (undo.startsWith(start) || ids.includes(undo)) ids.push(record.id);
  }
  return ids.slice(-MAX_UNDOS);
}

async function recordsWithId(source: Source, start: string): Promise<AuditRecord[]> {
  const records: AuditRecord[] = [];
  for await (const row of source.rows({ holding: `"id":"${start}` })) {
    const record = selected(source, row, (each) => "id" in each && each.id.startsWith(start));
    if (record !== undefined) records.push(record);
  }
  return records;
}

/** The row's record with its place, if it passes the test. */
export function selected(
  source: Source,
  row: Row,
  isSelected: (record: AuditRecord) => boolean,
): AuditRecord | undefined {
  return source.attempt(row.seq, () => {
    const record = { ...recordOf(row), seq: row.seq, hash: row.hash, ...source.origin };
    return isSelected(record) ? record : undefined;
  });
}
