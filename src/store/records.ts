import type { Conclusion } from "../machine/conclusion.js";
import type { ApprovalEvidence, Evidence, Finding, Observation, ParsedRequest } from "../machine/inputs.js";
import type { Retirement } from "../machine/instance-chart.js";
import type { Changes, Outcome, Traffic } from "../machine/outcome.js";
import type { GrantScope } from "../policy/grant-scope.js";
import type { Protection } from "../policy/types.js";

export type JournalRecord =
  | DecisionRecord
  | AnswerRecord
  | ChangesRecord
  | HeldRecord
  | ReviewRecord
  | OutcomeRecord
  | InputRecord
  | RetirementRecord
  | ResetRecord
  | ExpiryRecord
  | DetachmentRecord
  | NetworkRecord
  | HostRecord
  | TrafficRecord
  | FaultRecord
  | PruneRecord
  | RecoveryRecord
  | ProbeRecord;

/** All that the machine was given, and what it concluded. For an admitted request, this is the intent. */
export interface DecisionRecord {
  readonly kind: "decision";
  readonly id: string;
  readonly atMs: number;
  readonly policyDigest: string;
  /** The protections that the policy lifts, if any. Records of format 1 never say. */
  readonly unprotect?: readonly Protection[];
  readonly request: RecordedRequest;
  readonly observation: RecordedObservation;
  /** Present if the rules asked. */
  readonly approval?: ApprovalEvidence;
  /** An earlier release denied the command because parsing it took too long, which a replay cannot repeat. */
  readonly parseTimedOut?: true;
  /** The command was too large or too deep to judge, which its redacted text may not be. */
  readonly beyondLimits?: true;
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
  /** Present if it gives a standing grant, or revokes one. */
  readonly scopes?: readonly GrantScope[];
  readonly approver: Approver;
  readonly reason?: string;
}

export interface Approver {
  readonly uid: number;
  readonly via: "onAsk" | "library" | "cli" | "service";
  /** Through the service, its token's name. Otherwise the name that was given, which nothing checks. */
  readonly by?: string;
}

export interface RecordedRequest extends Omit<ParsedRequest, "id" | "environment" | "upstream"> {
  /** The names in the entry's environment. Values are never recorded. */
  readonly variables: readonly string[];
}

export interface RecordedObservation extends Omit<Observation, "nowMs" | "evidence"> {
  /** Views are large and seldom change, so each is stored once and named here by its digest. */
  readonly evidence: Omit<Evidence, "view"> & { readonly view: Finding<string> };
}

/** What an entry changed, if anything. It comes before the outcome, unless the entry's process died. */
export interface ChangesRecord extends Changes {
  readonly kind: "changes";
  readonly id: string;
  readonly atMs: number;
  readonly workspace: string;
  readonly owner: string | null;
  /** Each list holds only its first paths, with git's own files last. These are their whole lengths. */
  readonly counts: Readonly<Record<"added" | "modified" | "deleted", number>>;
}

/** Control files that an entry changed, and that now wait for a person. A job may have several. */
export interface HeldRecord {
  readonly kind: "held";
  readonly id: string;
  readonly atMs: number;
  readonly workspace: string;
  readonly owner: string | null;
  /** The first of `count`. */
  readonly paths: readonly string[];
  readonly count: number;
}

/** A person accepted or discarded an entry's held changes. */
export interface ReviewRecord extends Omit<HeldRecord, "kind"> {
  readonly kind: "review";
  readonly state: "accepted" | "discarded";
  readonly approver: Approver;
}

export interface OutcomeRecord extends Omit<Outcome, "changes"> {
  readonly kind: "outcome";
  readonly id: string;
  readonly atMs: number;
  readonly workspace: string;
  readonly owner: string | null;
}

/** Text written to a job's stdin. */
export interface InputRecord {
  readonly kind: "input";
  /** The job's. */
  readonly id: string;
  readonly atMs: number;
  readonly workspace: string;
  readonly owner: string | null;
  readonly text: string;
  readonly end: boolean;
}

/** The proxy refused an entry this destination. Each is recorded once. */
export interface NetworkRecord {
  readonly kind: "network";
  readonly id: string;
  readonly atMs: number;
  readonly workspace: string;
  readonly owner: string | null;
  readonly destination: string;
  readonly reason: "unlisted" | "private-address" | "denied" | "read-only" | "service";
}

/** An entry met an unlisted host under a policy that asks. One is written whenever what holds for it changes. */
export interface HostRecord extends Omit<NetworkRecord, "kind" | "reason"> {
  readonly kind: "host";
  /** The question that it waits on, or the answer that it goes by. */
  readonly approvalId: string;
  readonly state: "pending" | "granted" | "denied";
}

/** A running entry's totals so far, for the destinations that it names. The outcome has the last totals. */
export interface TrafficRecord extends Omit<NetworkRecord, "kind" | "destination" | "reason"> {
  readonly kind: "traffic";
  readonly traffic: readonly Traffic[];
}

/** A request failed over a credential or over TLS. Each code is recorded once for a destination and a credential. */
export interface FaultRecord extends Omit<NetworkRecord, "kind" | "reason"> {
  readonly kind: "fault";
  readonly code: string;
  readonly credential?: string | undefined;
  readonly cause: string;
}

/** On Windows: whether a job's keeper got out of its caller's job objects. */
export interface DetachmentRecord {
  readonly kind: "detachment";
  readonly id: string;
  readonly atMs: number;
  readonly workspace: string;
  readonly owner: string | null;
  readonly detachment: "detached" | "retained";
}

/** The end of an instance, other than that of one which ends with its only entry. */
export interface RetirementRecord {
  readonly kind: "retirement";
  readonly atMs: number;
  readonly workspace: string;
  readonly owner: string;
  readonly generation: number;
  readonly reason: Retirement;
}

/** An operator made a mapped owner ordinary again. */
export interface ResetRecord {
  readonly kind: "reset";
  readonly atMs: number;
  readonly workspace: string;
  readonly owner: string;
}

/** These owners had long been unused, and were forgotten. */
export interface ExpiryRecord {
  readonly kind: "expiry";
  readonly atMs: number;
  readonly owners: readonly (readonly [workspace: string, owner: string])[];
  /** From here on, the generation of a named owner that has had no instance. None of these had a higher one. */
  readonly generation: number;
}

/** The records up to `throughSeq` were verified and removed. The chain now starts from `throughHash`. */
export interface PruneRecord {
  readonly kind: "prune";
  readonly atMs: number;
  readonly throughSeq: number;
  readonly throughHash: string;
  /** What those records had established about owners and open requests, for a replay to start from. */
  readonly carried: unknown;
}

/** The database was damaged, and this one was made from what could be read of it. */
export interface RecoveryRecord {
  readonly kind: "recovery";
  readonly atMs: number;
  /** The folder, within the state folder, that has the damaged file. */
  readonly setAside: string;
  readonly gaps: readonly Gap[];
  /** The tables that may lack rows. If `journal` is among them, records may also have followed the one before this. */
  readonly incomplete: readonly string[];
  /** Those that the chain had besides its losses, if any, such as "edited 233". The damaged file has them too. */
  readonly faults?: readonly string[];
  /** What the tables then held of owners, open requests and answers, for a replay to go on from. */
  readonly carried: unknown;
}

/** Records that are missing. `seal` is a digest of the hash before them, and of the whole record after them. */
export interface Gap {
  readonly from: number;
  readonly to: number;
  readonly seal: string;
}

export interface ProbeRecord {
  readonly kind: "probe";
  readonly atMs: number;
  /** Such as "bubblewrap backend" or "bubblewrap isolation". */
  readonly subject: string;
  readonly fingerprint: string;
  readonly finding: Finding<unknown>;
}
