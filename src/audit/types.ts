import type { Mode } from "../machine/classify.js";
import type { PolicyInput } from "../policy/input.js";
import type { Decision } from "../policy/types.js";
import type { JournalRecord } from "../store/records.js";

/** Only what is read from a fleet's database has these. */
export interface OfGate {
  /** Its name, or else the first eight characters of its id. */
  readonly gate?: string;
  readonly gateId?: string;
}

export type AuditRecord = JournalRecord & OfGate & { readonly seq: number; readonly hash: string };

export interface Progress {
  readonly done: number;
  readonly total: number;
}

export interface ProgressOptions {
  /** Called every few hundred records. */
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

export interface LogFilter {
  readonly owner?: string | undefined;
  /** As it was recorded: a real path. */
  readonly workspace?: string | undefined;
  readonly since?: Date | undefined;
  readonly until?: Date | undefined;
  readonly mode?: Mode | undefined;
  readonly decision?: Decision | undefined;
  /** The id of a rule that matched. */
  readonly rule?: string | undefined;
}

export interface AuditLogOptions extends LogFilter, ProgressOptions {
  /** Go on with new records as they come, until `signal` aborts or the audit is closed. */
  readonly follow?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface Fault extends OfGate {
  /**
   * `unreplayable`: the record is sound, but a policy revision or view that it names is not.
   * `damaged`: the file is, and needs a recovery. `lost`: records or views went with such damage.
   * `conflict`: a gate found that its journal no longer agrees with what it had shipped.
   */
  readonly kind:
    | "edited"
    | "removed"
    | "inserted"
    | "reordered"
    | "unreplayable"
    | "head-missing"
    | "damaged"
    | "lost"
    | "conflict";
  readonly seq: number | null;
  readonly message: string;
}

export interface Verification {
  readonly ok: boolean;
  readonly records: number;
  /** The last record's hash. Keep it elsewhere, to pass as `head` later. */
  readonly head: string;
  /** The number of the last record that was pruned, or 0. */
  readonly prunedThrough: number;
  /** The first hundred. */
  readonly faults: readonly Fault[];
  /** The runs of records of which each follows from the one before it. */
  readonly intact: readonly (readonly [first: number, last: number])[];
  readonly recoveries: readonly Recovered[];
}

/** One recovery of the database, as its record tells it. */
export interface Recovered {
  readonly seq: number;
  readonly atMs: number;
  /** The folder, within the state folder, that has the damaged file. */
  readonly setAside: string;
  readonly lost: readonly (readonly [first: number, last: number])[];
  /** The tables that may lack rows. If `journal` is among them, its last records may be lost too. */
  readonly incomplete: readonly string[];
}

export interface Recovery {
  /** `null`: `state.db` was sound, and was left as it is. */
  readonly journal: Recovered | null;
  /** Where each damaged folder of checkpoints now lies, within the state folder. */
  readonly checkpoints: readonly string[];
}

interface Counts {
  /** Nothing differs. What is undetermined is no difference. */
  readonly ok: boolean;
  readonly decisions: number;
  readonly same: number;
  readonly different: number;
  readonly undetermined: number;
}

export interface ReplayFinding extends OfGate {
  readonly kind: "different" | "undetermined" | "unexplained";
  readonly seq: number;
  readonly id: string | null;
  readonly programs: readonly string[];
  readonly message: string;
}

export interface Replay extends Counts {
  /** Records that the earlier ones do not explain. */
  readonly unexplained: number;
  /** The first hundred of each kind. */
  readonly findings: readonly ReplayFinding[];
}

export interface Change {
  readonly change: "newly-allowed" | "newly-refused" | "newly-asked" | "undetermined";
  /** The candidate's rule, "(default)", or a refusal's code in parentheses. If undetermined, why. */
  readonly rule: string;
  readonly was: Decision;
  readonly wasRule: string;
  readonly count: number;
  readonly examples: readonly {
    readonly gate?: string;
    readonly gateId?: string;
    readonly seq: number;
    readonly id: string;
    readonly programs: readonly string[];
  }[];
}

export interface Comparison extends Counts {
  /** Newly allowed first, then newly refused. */
  readonly changes: readonly Change[];
}

export interface Suggestions {
  /** Each is an allow rule in TOML, with how often its command was approved and declined. */
  readonly rules: readonly { readonly rule: string; readonly approvals: number; readonly denials: number }[];
  /** The ids of rules that match no recorded request. */
  readonly neverMatched: readonly string[];
  readonly requests: number;
}

export interface SuggestOptions extends ProgressOptions, Pick<LogFilter, "workspace"> {
  /** Default: the one that the last request was decided under. */
  readonly policy?: string | PolicyInput | undefined;
  /** Default 3. */
  readonly minApprovals?: number | undefined;
}

/** `undecided`: it is still queued, or never left the queue. */
export type ReportCounts = Readonly<Record<Mode, Readonly<Record<Decision | "undecided", number>>>>;

export interface Report {
  /** The whole page. It loads nothing. */
  readonly html: string;
  readonly requests: number;
  /** How many of them the page lists: the newest 5,000. */
  readonly shown: number;
  readonly waived: number;
  /** They are among the requests, but not in `counts`, since they run no command. */
  readonly undos: number;
  readonly counts: ReportCounts;
}

export interface Pruning {
  readonly removed: number;
  readonly prunedThrough: number;
  /** Records from before the time that stay, because they are not yet shipped. */
  readonly unshippedKept: number;
  /** How many went with the records. */
  readonly jobs: number;
  readonly checkpoints: number;
  /** Jobs that began before the time and had not ended by then. Their logs stay. */
  readonly jobsKept: number;
}

/** Reads a state folder. It writes nothing there, and starts nothing. */
export interface Audit extends AsyncDisposable {
  log(options?: AuditLogOptions): AsyncIterable<AuditRecord>;
  /** Every record of one request, then the decisions and outcomes of its undos. The first eight characters of its id are enough. */
  entry(id: string): Promise<AuditRecord[]>;
  verify(options?: ProgressOptions & { readonly head?: string | undefined }): Promise<Verification>;
  replay(options?: ProgressOptions): Promise<Replay>;
  /** What a policy would have changed. It is never pinned. */
  replayAgainst(
    candidate: string | PolicyInput,
    options?: ProgressOptions & Pick<LogFilter, "workspace">,
  ): Promise<Comparison>;
  report(options?: LogFilter & ProgressOptions): Promise<Report>;
  suggest(options?: SuggestOptions): Promise<Suggestions>;
  close(): Promise<void>;
}
