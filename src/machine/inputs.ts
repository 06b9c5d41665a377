import type { GrantScope } from "../policy/grant-scope.js";
import type { BackendName, FileOperation, Invocation, Policy, Program, Target } from "../policy/types.js";
import type { Capability } from "./capabilities.js";

/** Everything the machine knows arrives in these types. It measures nothing itself. */
export interface MachineInput {
  readonly policy: Policy;
  readonly request: ParsedRequest;
}

export interface ParsedRequest {
  readonly id: string;
  readonly invocation: Invocation;
  /** `null`: a one-off owner. */
  readonly owner: string | null;
  readonly target: Target;
  readonly workspace: string;
  readonly uid: number;
  /** The entry's whole environment. */
  readonly environment: Readonly<Record<string, string>>;
  /** The names in `environment` that the request itself set, and those that its owner carries. */
  readonly envNames: readonly string[];
  /** Kept apart, since a record holds no variable's value. */
  readonly hasRelativePath: boolean;
  /** So is this: no value of `envNames` could hold a substitution. Earlier records lack it. */
  readonly hasPlainEnv?: boolean;
  /** And this: those of `envNames` that turn a pager or an editor off. Earlier records lack it. */
  readonly turnedOff?: readonly string[];
  /** The names that the entry has without the request. Assigning to one exports it. Earlier records lack it. */
  readonly inheritedNames?: readonly string[];
  /** Whether `environment` has a `VIRTUAL_ENV` that is not empty. Earlier records lack it. */
  readonly hasVenv?: boolean;
  readonly stdin: "none" | "data" | "stream";
  readonly timeoutMs: number | null;
  /** It is no job, but has a job's time limit. */
  readonly isTask?: true;
  readonly wait: boolean;
  readonly background: boolean;
  readonly pty: TerminalSize | null;
  readonly carryCwd: boolean;
  readonly carryEnv?: true;
  /** Present for an undo: the entry to take back. Nothing is then started, and `invocation` only describes it. */
  readonly undo?: string;
  /** Present if the agent's host program has done the file operation. It is then decided and recorded, and nothing more. */
  readonly byHost?: true;
  /** Present if it uses another owner's caches. */
  readonly cacheOwner?: string;
  /** Present if bash text writes its errors to its stdout. */
  readonly oneOutput?: true;
  /** Present for a file operation, which `invocation` only describes. The path is absolute and normalised. */
  readonly file?: { readonly operation: FileOperation; readonly path: string; readonly isDeep?: true };
  /** Present if it is to run on a Windows host, whose names and shells are read differently. */
  readonly windows?: true;
  /** The host's own variables for its proxy and its authorities, for a policy with a network. Like `environment`, never recorded. */
  readonly upstream: Readonly<Record<string, string>>;
}

/** What an owner's earlier commands can change while a request waits. */
export type Variables = Pick<
  ParsedRequest,
  "environment" | "envNames" | "hasRelativePath" | "hasPlainEnv" | "turnedOff" | "inheritedNames" | "hasVenv"
>;

export interface TerminalSize {
  readonly columns: number;
  readonly rows: number;
}

/** What the gate saw while it held the owner's lock. */
export interface Observation {
  readonly nowMs: number;
  /** The caller no longer wants the command. */
  readonly cancelled: boolean;
  readonly standing: "pinned" | "untrusted" | "changed";
  readonly owner: OwnerSnapshot;
  /** In the whole workspace. Counted only for a background request. */
  readonly runningJobs: number;
  readonly evidence: Evidence;
}

export interface OwnerSnapshot {
  readonly mapped: boolean;
  /** That of the live instance, or else of the last one. */
  readonly generation: number;
  readonly instance: InstanceSnapshot | null;
  /** Waiting requests that came before this one. */
  readonly queuedAhead: number;
}

export interface InstanceSnapshot {
  readonly policyDigest: string;
  readonly uid: number;
  readonly entries: number;
  /** How many of the entries are background jobs. */
  readonly jobs: number;
  /** It is being stopped, and takes no more entries. */
  readonly stopping: boolean;
  /** `null`: it ends with its one entry. */
  readonly kept: KeptSnapshot | null;
}

export interface KeptSnapshot {
  readonly id: string;
  /** The generation for which its live holder was started. `null`: no holder could be proven. */
  readonly provenGeneration: number | null;
}

export interface Evidence {
  readonly backend: Finding<BackendEvidence>;
  readonly isolation: Finding<IsolationEvidence>;
  /** Measured only for a host request under a broker. */
  readonly host: Finding<HostEvidence>;
  readonly view: Finding<View>;
  readonly cwd: Finding<string>;
  /** Where each name that the request uses leads. */
  readonly programs: readonly (readonly [name: string, program: Program | null])[];
  /** The names among them that a writable folder earlier on PATH could supply. The machine works this out. */
  readonly shadowable?: readonly string[];
  /** Those that lie in a writable folder, wherever the script has moved. The machine works this out too. */
  readonly projectPrograms?: readonly string[];
  /** The program to start: `argv[0]`, or bash. */
  readonly executable: Finding<Executable>;
  readonly undo?: UndoEvidence;
  readonly file?: FileEvidence;
}

/** About the path of a file operation. */
export interface FileEvidence {
  /** Where it leads in the sandbox, as far as the host can tell. */
  readonly realPath: string;
  readonly hasFolder: boolean;
  /** Where the policy's relative paths start. */
  readonly base: string;
  /** The paths in rules that lead through a link, each with where it leads. Absent if there are none. */
  readonly links?: readonly (readonly [written: string, real: string])[];
}

/** About the entry that an undo is to take back. */
export interface UndoEvidence {
  /** The folders of which it has a checkpoint. */
  readonly roots: readonly string[];
  readonly isRunning: boolean;
  /** The first of the paths that have changed since. */
  readonly conflicts: readonly string[];
  readonly conflictCount: number;
}

/** What the store holds for a plan's grant digest, read under the same lock. */
export interface ApprovalEvidence {
  /** `null`: there is none, and no room for one more. */
  readonly id: string | null;
  readonly digest: string;
  readonly state: "pending" | "granted" | "denied";
  readonly expiresAtMs: number;
  /** Someone can be asked now, and has not been for this request. */
  readonly approverAtHand: boolean;
  /** Present if standing grants give the answer, and none was given for this plan. `id` is then the first one's. */
  readonly grants?: readonly GrantedScope[];
}

export interface GrantedScope {
  /** The standing grant's. */
  readonly id: string;
  readonly scope: GrantScope;
}

/** When a standing grant expires: the last time that a `Date` can hold. */
export const NEVER_MS: number = 8.64e15;

export type Finding<T> = { readonly found: T } | { readonly obstacle: Obstacle };

export interface Obstacle {
  /** Safe to show the agent. */
  readonly cause: string;
  /** For the operator. */
  readonly remedy: string;
}

/** `host`: no sandbox. */
export type Launcher = BackendName | "host";

export interface BackendEvidence {
  readonly name: Launcher;
  readonly version: string;
  /** What it cannot enforce on this host. */
  readonly lacks: readonly Capability[];
  readonly container?: ContainerEvidence;
}

/** The image, and how this host's engine must be called to run it. */
export interface ContainerEvidence {
  /** The digest of the policy's `[container]` for which this was found. */
  readonly declared: string;
  /** The digest that the policy's name led to. */
  readonly image: string;
  /** The image's PATH. */
  readonly path: string;
  readonly bash: string | null;
  /** The image's /etc/passwd, with the sandbox's home for the command's UID. Absent if it cannot be replaced. */
  readonly passwd?: string;
  readonly engineOptions: readonly string[];
  readonly runOptions: readonly string[];
  /** Those that make a user namespace. */
  readonly userOptions: readonly string[];
}

/** A self-test showed that entries of one instance cannot reach each other's processes. */
export interface IsolationEvidence {
  /** Digests of the kernel, the backend's binaries and our version: at the test, and now. */
  readonly testedOn: string;
  readonly runningOn: string;
}

/** This UID cannot write, replace or rename any of these. */
export interface HostEvidence {
  readonly uid: number;
  readonly guarded: readonly GuardedPath[];
}

export interface GuardedPath {
  readonly path: string;
  /** All that lies beneath it counts too. */
  readonly deep: boolean;
}

export interface Executable {
  readonly path: string;
  readonly realPath: string;
  /** What to hand to `execvp`: the bare name where nothing can shadow it, else the path. */
  readonly launchAs: string;
}

/** The whole file system of an entry. What is not listed does not exist there. */
export interface View {
  /** What the host's own settings make it obey, where a command could write it. */
  readonly obeyed?: readonly Obeyed[];
  /** The policy's `hide`, as absolute patterns. The workspace's index finds what they match. */
  readonly hidden?: readonly string[];
  /** The keys of masked dotenv files that are credentials. */
  readonly dotenvKeys?: readonly (readonly [file: string, key: string])[];
  /** Parents come before what lies beneath them. */
  readonly mounts: readonly Mount[];
  /** Absent paths that a mount cannot protect, and that would matter on the host if they appeared. */
  readonly watched: readonly string[];
  /** The real path of the working tree around the workspace, if it is shown read-only. */
  readonly project?: string;
  /** Writable folders that the user added to the workspace. */
  readonly added?: readonly string[];
  /** A baseline's writable folders, which the policy leaves out in whole or in part. They keep their masks and control files. */
  readonly narrowed?: readonly string[];
}

/**
 * `isAsked`: the policy itself makes this path read-only, inside a writable folder.
 * `isLate`: it is made as a cover, since the host may replace the file while the sandbox is being built.
 */
export type Mount =
  | {
      readonly kind: "read";
      readonly path: string;
      readonly guard?: Guard;
      readonly isAsked?: true;
      readonly isLate?: true;
    }
  | { readonly kind: "write"; readonly path: string }
  | {
      readonly kind: "hide";
      readonly path: string;
      readonly shape: HiddenShape;
      readonly guard?: Guard;
      readonly isLate?: true;
    }
  | { readonly kind: "link"; readonly path: string; readonly target: string }
  | { readonly kind: "scratch"; readonly path: string }
  | { readonly kind: "generated"; readonly path: string; readonly text: string };

export interface Obeyed {
  /** `programs`: a folder on PATH. `hooks`: a `core.hooksPath`, which may be relative to each repository. */
  readonly role: "programs" | "hooks" | "git-config" | "policy";
  readonly path: string;
}

export type HiddenShape = "folder" | "file" | "executable";

/** When the host replaces a mounted-over path: a `required` one ends the entry, a `preferred` one is reported. */
export type Guard = "required" | "preferred";
