import { answerText } from "../answer-text.js";
import { recordOf } from "../record.js";
import type { Source } from "../source.js";
import type { RequestRow } from "./gather.js";

/** Gives each row the answers to its approvals. They are read apart, since a filter may leave them out. */
export async function addAnswers(source: Source, rows: readonly RequestRow[]): Promise<void> {
  const asking = new Map<string, RequestRow[]>();
  for (const row of new Set(rows))
    for (const id of [...row.approvalIds, ...(row.network?.asked.keys() ?? [])])
      asking.get(id)?.push(row) ?? asking.set(id, [row]);
  if (asking.size === 0) return;
  for await (const stored of source.rows({ holding: '"kind":"answer"' })) {
    const record = source.attempt(stored.seq, () => recordOf(stored));
    if (record?.kind !== "answer") continue;
    const text = source.attempt(stored.seq, () => answerText(record));
    if (text === undefined) continue;
    for (const row of asking.get(record.id) ?? []) {
      const destination = row.network?.asked.get(record.id);
      if (destination !== undefined) row.answers.push(record.scopes ? text : `${destination} ${text}`);
      else if (row.approval === "pending" || row.approval === record.state) row.answers.push(text);
    }
  }
}
