import type { JournalRecord, OutcomeRecord } from "../store/records.js";

const MAX_OPEN: number = 10_000;

/** Only its decision says that a request is an undo, so this remembers it for the records that follow. */
export class Undos {
  readonly #open: Map<string, string> = new Map();

  /** Takes in the next record. If it belongs to an undo, gives the id of the entry to take back. */
  targetOf(record: JournalRecord): string | undefined {
    if (record.kind === "decision") {
      const { undo } = record.request;
      if (undo !== undefined && record.conclusion.state === "admitted" && this.#open.size < MAX_OPEN)
        this.#open.set(record.id, undo);
      return undo;
    }
    if (record.kind !== "outcome") return undefined;
    const target = this.#open.get(record.id);
    this.#open.delete(record.id);
    return target;
  }
}

/** What became of an entry, given the outcome of its undo. */
export function undoneText({ status, code, notices }: OutcomeRecord): string {
  if (code === "checkpoint-failed") return "not undone";
  if (status !== "exited") return "perhaps partly undone";
  return notices.some((notice) => notice.code === "not-restored") ? "partly undone" : "undone";
}
