import { SallyportError } from "../errors.js";
import type { JournalRecord } from "../store/records.js";

export function recordOf({ seq, body }: { readonly seq: number; readonly body: string }): JournalRecord {
  const record = parseOrNull(body);
  if (record !== null) return record;
  throw new SallyportError("state-corrupt", `Record ${seq} cannot be read. Run \`sallyport audit verify\`.`);
}

export function parseOrNull(body: string): JournalRecord | null {
  try {
    const record: JournalRecord = JSON.parse(body);
    return Number.isFinite(record.atMs) && isWhole(record) ? record : null;
  } catch {
    return null;
  }
}

/** Whether it has the parts that readers reach into. It may throw instead. */
function isWhole(record: JournalRecord): boolean {
  if ("id" in record && typeof record.id !== "string") return false;
  switch (record.kind) {
    case "decision": {
      const { request, observation, conclusion } = record;
      const { invocation } = request;
      return (
        ("command" in invocation ? typeof invocation.command === "string" : Array.isArray(invocation.argv)) &&
        [observation.evidence.programs, conclusion.path, conclusion.rules].every(Array.isArray) &&
        ["fresh-instance", "occupied-container", "host-native"].includes(conclusion.mode) &&
        ["allow", "ask", "deny", null].includes(conclusion.decision) &&
        observation.owner.instance !== undefined
      );
    }
    case "outcome":
      return Array.isArray(record.notices);
    case "answer":
      return record.approver.via !== undefined;
    case "probe":
      return "found" in record.finding || "obstacle" in record.finding;
    case "prune":
      return Array.isArray(record.carried) && record.carried.every(Array.isArray);
    // No default, so that the compiler asks for each new kind. An unknown one gives `undefined`.
    case "input":
    case "network":
    case "detachment":
    case "retirement":
    case "reset":
      return true;
  }
}
