export type Decision = "allow" | "ask" | "deny";
export type Target = "sandbox" | "host";
export type BackendName = "bubblewrap" | "landlock" | "container";
export type Protection =
  | "git-config"
  | "git-hooks"
  | "git-credentials"
  | "agent-settings"
  | "editor-settings"
  | "policy"
  | "programs"
  | "dotenv"
  | "sockets"
  | "hard-links"
  | "closed-folders"
  | "node-modules";
/** What shell text may do in the sandbox without taking the default. */
export type ShellAllowance = "redirects" | "project-programs" | "variables";

export interface Rule {
  readonly id: string;
  readonly decision: Decision;
  /** An argv prefix. Each position lists its alternatives. */
  readonly command: readonly (readonly string[])[];
  /** Conditions on the words after the prefix, and on the owner: see `conditionsHold`. */
  readonly withFlags?: readonly string[];
  readonly withoutFlags?: readonly string[];
  readonly args?: readonly string[];
  readonly owners?: readonly string[];
  readonly targets: readonly Target[];
  readonly reason?: string;
  /** Which file has it. Absent if the policy has no baseline, or if both have it. */
  readonly from?: "policy" | "baseline";
}

export type FileOperation = "read" | "list" | "search" | "write" | "edit" | "remove";

export interface FileRule {
  readonly id: string;
  readonly decision: Decision;
  readonly operations: readonly FileOperation[];
  /** Globs, each absolute or beginning with the segment `.`. Absent: every path. */
  readonly paths?: readonly string[];
  readonly owners?: readonly string[];
  readonly reason?: string;
  readonly from?: Rule["from"];
}

/** Where the gate gets a credential's value. A path stands as written. */
export type CredentialSource =
  | { readonly kind: "env" }
  | { readonly kind: "file" | "dotenv"; readonly path: string }
  | { readonly kind: "command"; readonly argv: readonly string[] }
  /** With no `url`, git is asked about each request's own host. */
  | { readonly kind: "git"; readonly url?: string };

export interface Credential {
  /** Also the variable that holds its placeholder. */
  readonly name: string;
  readonly hosts: readonly string[];
  /** Ids of rules. Absent: every command in the sandbox gets it. */
  readonly rules?: readonly string[];
  readonly source: CredentialSource;
}

/** Checked, complete and deeply frozen plain data. */
export interface Policy {
  readonly digest: string;
  readonly default: Decision;
  readonly sandbox: {
    readonly backend: "auto" | BackendName;
    /** Paths stand as written: absolute, under `~`, or relative to the workspace. */
    readonly write: readonly string[];
    readonly read: readonly string[];
    readonly hide: readonly string[];
    readonly env: readonly string[];
    /** Variables that every command gets, with their values. Absent if there are none. */
    readonly setEnv?: Readonly<Record<string, string>>;
    readonly network: readonly string[];
    /** These three are absent at their defaults, so that a policy without them keeps its digest. */
    readonly denyHosts?: readonly string[];
    readonly readOnlyHosts?: readonly string[];
    readonly unlistedHosts?: "ask";
    /** Each is "PORT", or "HOST_PORT:PORT". */
    readonly publish: readonly string[];
    readonly caches: boolean;
    readonly unprotect: readonly Protection[];
  };
  readonly limits: Limits & { readonly timeoutMs: number | null; readonly jobTimeoutMs?: number | null };
  readonly entry: { readonly occupied: boolean; readonly idleTimeoutMs: number };
  readonly host: { readonly unconfined: boolean };
  readonly broker: BrokerAddress | null;
  readonly container?: ContainerPolicy;
  /** Absent unless the policy has the table, so that one without it keeps its digest. */
  readonly checkpoints?: CheckpointLimits & { readonly enabled: boolean };
  /** Absent unless it allows something, for the same reason. */
  readonly shell?: { readonly allow: readonly ShellAllowance[] };
  readonly rules: readonly Rule[];
  /** Absent if there are none, so that such a policy keeps its digest. */
  readonly fileRules?: readonly FileRule[];
  /** Likewise. */
  readonly credentials?: readonly Credential[];
  /** If present, the settings above are the merged ones, and the baseline's rules follow the policy's own. */
  readonly baseline?: Baseline;
}

export interface Baseline {
  /** Absolute, with its links as they were named. */
  readonly path: string;
  readonly text: string;
  readonly settings: Omit<Policy, "digest" | "rules" | "fileRules" | "baseline">;
  /** The policy has no `default` of its own, so what its rules leave open is for the baseline's. */
  readonly lendsRules: boolean;
}

export interface CheckpointLimits {
  readonly maxAgeMs: number;
  /** For earlier versions, beyond one copy of the workspace. */
  readonly maxBytes: number;
  readonly maxFileBytes: number;
}

export interface Limits {
  /** These two are for the whole tree. If they are absent, or the next three, there is no such limit. */
  readonly memoryBytes?: number;
  readonly processes?: number;
  /** These are for each process. */
  readonly cpuSeconds?: number;
  readonly fileSizeBytes?: number;
  readonly openFiles?: number;
  /** The rest have defaults that depend on the host. `null` lifts one. */
  readonly oomScore?: number;
  readonly tmpfsBytes?: number | null;
  readonly scratchBytes?: number | null;
  readonly diskReserveBytes?: number | null;
  readonly processReserve?: number;
}

export type LimitName =
  | "memory"
  | "processes"
  | "cpu_time"
  | "file_size"
  | "open_files"
  | "scratch_size"
  | "disk_reserve"
  | "process_reserve";

export interface BrokerAddress {
  /** An absolute path. */
  readonly socket: string;
  /** The UID that the broker must have, and so the one that commands get. */
  readonly uid: number;
}

export type EngineName = "podman" | "docker";

export interface ContainerPolicy {
  readonly image: string;
  readonly engine: "auto" | EngineName;
  readonly maps: IdMaps | null;
}

export type IdMaps = Readonly<Record<"uid" | "gid", IdMap>>;

/** Commands run as the first ID of the first range. */
export type IdMap = readonly [IdRange, ...IdRange[]];

export interface IdRange {
  readonly inside: number;
  readonly host: number;
  readonly count: number;
}

/** What a request asks to run: an argument vector, or bash text. */
export type Invocation = { readonly argv: readonly string[] } | { readonly command: string };

/** Where a program's name leads on the plan's PATH. */
export interface Program {
  readonly path: string;
  readonly realPath: string;
  /** The governed process could have put this file there, or changed it. */
  readonly writable: boolean;
}

/** All that rules may look at. */
export interface Subject {
  readonly invocation: Invocation;
  readonly target: Target;
  readonly owner: string | null;
  /** Names of the variables that the request itself sets. */
  readonly envNames: readonly string[];
  /** By name, as `programNames` lists them. `null`: no such program. */
  readonly programs: ReadonlyMap<string, Program | null>;
  /** See `ParsedRequest.hasPlainEnv`. */
  readonly hasPlainEnv?: boolean | undefined;
  /** See `ParsedRequest.turnedOff`. */
  readonly turnedOff?: readonly string[] | undefined;
  /** See `ParsedRequest.inheritedNames`. */
  readonly inheritedNames?: readonly string[] | undefined;
  /** Whether the shell starts with a function `deactivate`. */
  readonly hasDeactivate?: boolean | undefined;
  /** Whether the request can supply standard input. Absent: it can. */
  readonly hasInput?: boolean | undefined;
  /** See `Evidence.shadowable`. */
  readonly shadowable?: readonly string[] | undefined;
  /** See `Evidence.projectPrograms`. */
  readonly projectPrograms?: readonly string[] | undefined;
  /** Whether the command's PATH makes a name's meaning depend on the folder. Absent: if the request sets PATH. */
  readonly hasRelativePath?: boolean | undefined;
}

export interface MatchedRule {
  readonly id: string;
  readonly decision: Decision;
  readonly reason?: string;
}

/** One sub-command, or another thing that was judged, such as a redirect. */
export interface Part {
  /** It holds arguments, so it is not for the journal. */
  readonly text: string;
  /** Its known leading words, after wrappers and skipped options. */
  readonly words: readonly string[];
  readonly decision: Decision;
  /** The id of the rule that decided it. */
  readonly rule: string | null;
  readonly why: string;
}

export interface Verdict {
  readonly decision: Decision;
  /** Every rule that matched, strictest first. */
  readonly rules: readonly MatchedRule[];
  /** A sentence or two that are safe to show the agent. It names programs, never arguments. */
  readonly message: string;
  /** In the script's order. Of more than 256, the strictest are kept. */
  readonly parts: readonly Part[];
  /** Some part is held back by what no narrow allow rule would change, such as a program that commands can write. */
  readonly isBeyondAllow: boolean;
  /** See `credentialsCovering`. Absent if the policy has no credentials. */
  readonly credentials?: readonly string[];
  /** The credentials that the baseline would not give this request. */
  readonly withheld?: readonly string[];
}
