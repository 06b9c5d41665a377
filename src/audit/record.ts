import type { Traffic } from "../machine/outcome.js";
import { damaged } from "../store/failure.js";
import type { DecisionRecord, JournalRecord } from "../store/records.js";

export const CHOICES = {
  mode: ["fresh-instance", "occupied-container", "host-native"],
  decision: ["allow", "ask", "deny"],
} as const;

/** By table, the rows whose text the store could not parse. SQLite does not notice such damage. */
export const UNREADABLE: Readonly<Record<string, string>> = {
  owners: "NOT json_valid(instance)",
  jobs: "NOT json_valid(description) OR NOT json_valid(outcome)",
  grants: "NOT json_valid(body)",
  facts: "value GLOB '[[{]*' AND NOT json_valid(value)",
};

export function recordOf({ seq, body }: { readonly seq: number; readonly body: string }): JournalRecord {
  const record = parseOrNull(body);
  if (record !== null) return record;
  throw damaged(`Record ${seq} cannot be read. \`sallyport audit verify\` says which are intact.`);
}

export function parseOrNull(body: string): JournalRecord | null {
  try {
    const record: JournalRecord = JSON.parse(body);
    return Number.isFinite(record.atMs) && isWhole(record) ? record : null;
  } catch {
    return null;
  }
}

/** A request that waits has a later decision, and is counted by that one. */
export function isWaiting({ conclusion }: DecisionRecord): boolean {
  return conclusion.state === "queued" || conclusion.state === "awaiting";
}

/** The ids of the approvals that a record asked for or rests on. */
export function approvalIdsOf(record: JournalRecord): string[] {
  if (record.kind !== "decision") return record.kind === "host" ? [record.approvalId] : [];
  const { approval } = record;
  return [...new Set(approval?.grants?.map(({ id }) => id) ?? (approval?.id ? [approval.id] : []))];
}

function isTraffic({ destination, connections, sentBytes, receivedBytes, credentials }: Traffic): boolean {
  const counts = [connections, sentBytes, receivedBytes, ...Object.values(credentials)];
  return typeof destination === "string" && counts.every(Number.isFinite);
}

function isTextOrAbsent(value: unknown): boolean {
  return typeof (value ?? "") === "string";
}

/** Whether it has the fields that readers use. It may throw instead. */
function isWhole(record: JournalRecord): boolean {
  if ("id" in record && typeof record.id !== "string") return false;
  switch (record.kind) {
    case "decision": {
      const { request, observation, conclusion } = record;
      const { invocation } = request;
      return (
        typeof record.id === "string" &&
        ("command" in invocation ? typeof invocation.command === "string" : Array.isArray(invocation.argv)) &&
        [observation.evidence.programs, conclusion.path, conclusion.rules].every(Array.isArray) &&
        (record.unprotect ?? []).every((name) => typeof name === "string") &&
        (record.approval?.grants ?? []).every(({ id, scope }) => typeof id === "string" && scope.kind) &&
        [request.undo, request.owner, request.workspace, record.approval?.state].every(isTextOrAbsent) &&
        [conclusion.state, conclusion.code, conclusion.decidedBy, ...conclusion.path].every(isTextOrAbsent) &&
        CHOICES.mode.includes(conclusion.mode) &&
        [...CHOICES.decision, null].includes(conclusion.decision) &&
        observation.owner.instance !== undefined
      );
    }
    case "outcome":
      return Array.isArray(record.notices) && (record.traffic ?? []).every(isTraffic);
    case "traffic":
      return record.traffic.every(isTraffic);
    case "host":
      return typeof record.approvalId === "string" && typeof record.destination === "string";
    case "changes": {
      const { added, modified, deleted, unkept = [], overlapping = [], counts } = record;
      return (
        [added, modified, deleted, unkept, overlapping].every((list) =>
          list.every((item) => typeof item === "string"),
        ) && [counts.added, counts.modified, counts.deleted].every(Number.isInteger)
      );
    }
    case "held":
    case "review":
      return (
        record.paths.every((path) => typeof path === "string") &&
        Number.isInteger(record.count) &&
        (record.kind === "held" || record.approver.via !== undefined)
      );
    case "answer":
      return record.approver.via !== undefined && (record.scopes ?? []).every(({ kind }) => kind);
    case "probe":
      return "found" in record.finding || "obstacle" in record.finding;
    case "prune":
      return Array.isArray(record.carried) && record.carried.every(Array.isArray);
    case "recovery":
      return (
        record.gaps.every(({ from, to, seal }) => from <= to && isTextOrAbsent(seal)) &&
        [record.incomplete, record.faults ?? []].every((names) =>
          names.every((name) => typeof name === "string"),
        ) &&
        Array.isArray(record.carried) &&
        record.carried.every(Array.isArray)
      );
    case "expiry":
      return record.owners.every(Array.isArray) && Number.isInteger(record.generation);
    // No default, so that the compiler asks for each new kind. An unknown one gives `undefined`.
    case "input":
    case "network":
    case "fault":
    case "detachment":
    case "retirement":
    case "reset":
      return true;
  }
}
