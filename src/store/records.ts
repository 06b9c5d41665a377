import type { Conclusion } from "../machine/conclusion.js";
import type {
  ApprovalEvidence,
  BackendEvidence,
  Evidence,
  Finding,
  Observation,
  ParsedRequest,
} from "../machine/inputs.js";

export type JournalRecord = DecisionRecord | AnswerRecord | OutcomeRecord | ProbeRecord;

/** All that the machine was given, and what it concluded. For an admitted request, this is the intent. */
export interface DecisionRecord {
  readonly kind: "decision";
  readonly id: string;
  readonly atMs: number;
  readonly policyDigest: string;
  readonly request: RecordedRequest;
  readonly observation: RecordedObservation;
  /** Present if the rules asked. */
  readonly approval?: ApprovalEvidence;
  readonly conclusion: Conclusion;
}

export interface AnswerRecord {
  readonly kind: "answer";
  /** The approval's. */
  readonly id: string;
  readonly atMs: number;
  readonly workspace: string;
  readonly owner: string | null;
  readonly digest: string;
  readonly state: "granted" | "denied";
  /** Whether the first request that it meets uses it up. */
  readonly once: boolean;
  readonly expiresAtMs: number;
  readonly approver: Approver;
}

export interface Approver {
  readonly uid: number;
  readonly via: "onAsk" | "library" | "cli";
}

export interface RecordedRequest extends Omit<ParsedRequest, "id" | "environment"> {
  /** The names in the entry's environment. Values are never recorded. */
  readonly variables: readonly string[];
}

export interface RecordedObservation extends Omit<Observation, "nowMs" | "evidence"> {
  /** Views are large and seldom change, so each is stored once and named here by its digest. */
  readonly evidence: Omit<Evidence, "view"> & { readonly view: Finding<string> };
}

export type Status = "exited" | "refused" | "timed-out" | "killed" | "failed" | "uncertain";

export type FailureCode =
  | "program-not-found"
  | "launch-failed"
  | "timed-out"
  | "killed"
  | "protection-lost"
  | "sandbox-lost"
  | "abandoned";

export interface Notice {
  readonly code: string;
  /** Safe to show the agent. */
  readonly message: string;
  /** For the operator alone. */
  readonly remedy: string;
}

export interface Outcome {
  readonly status: Exclude<Status, "refused">;
  readonly exitCode: number | null;
  readonly signal: "SIGTERM" | "SIGKILL" | null;
  readonly notices: readonly Notice[];
  readonly code?: FailureCode;
  readonly message?: string;
  readonly remedy?: string;
}

export interface OutcomeRecord extends Outcome {
  readonly kind: "outcome";
  readonly id: string;
  readonly atMs: number;
  readonly workspace: string;
  readonly owner: string | null;
}

export interface ProbeRecord {
  readonly kind: "probe";
  readonly atMs: number;
  readonly fingerprint: string;
  readonly finding: Finding<BackendEvidence>;
}
