// A policy as its author writes it. `normalise` turns it into the types of `types.ts`.
import type {
  BrokerAddress,
  ContainerPolicy,
  Decision,
  FileOperation,
  Policy,
  ShellAllowance,
  Target,
} from "./types.js";

export interface RuleInput {
  readonly id?: string;
  readonly decision: Decision;
  /** An argv prefix. An inner list gives alternatives. */
  readonly command: readonly (string | readonly string[])[];
  /** All of these flags must appear. */
  readonly with_flags?: readonly string[];
  /** None of these flags may appear. */
  readonly without_flags?: readonly string[];
  /** Globs. An allow needs every argument to match one; an ask or a deny, any argument. */
  readonly args?: readonly string[];
  /** Globs for the owner's name. */
  readonly owners?: readonly string[];
  readonly target?: Target;
  readonly reason?: string;
  /** Shell text that this rule must decide, and must not. Checked at load. */
  readonly match?: readonly string[];
  readonly not_match?: readonly string[];
}

export interface FileRuleInput {
  readonly id?: string;
  readonly decision: Decision;
  /** Default: all of them. */
  readonly operations?: readonly FileOperation[];
  /** Globs, absolute or relative to the workspace. Each covers what lies beneath it too. Default: every path. */
  readonly paths?: readonly string[];
  readonly owners?: readonly string[];
  readonly reason?: string;
}

/** It has at most one of `file`, `dotenv`, `command` and `git`. */
export interface CredentialInput {
  /** The placeholder's variable. With no other source, also the gate's variable that has the value. */
  readonly env: string;
  /** Only requests to these carry the value. They do not widen `sandbox.network`. */
  readonly hosts: readonly string[];
  /** Only commands that these rules admitted get the credential. */
  readonly rules?: readonly string[];
  readonly file?: string;
  /** A dotenv file that has the value under the name in `env`. */
  readonly dotenv?: string;
  /** A program on the host that prints the value. */
  readonly command?: readonly string[];
  /** Ask git's credential helper on the host: about each host, or about this URL. */
  readonly git?: true | string;
}

/** A policy as its author writes it, with the keys of the TOML and JSON files. */
export interface PolicyInput {
  /** For editors. It has no effect. */
  readonly $schema?: string;
  /** The path of a baseline, which this policy can only tighten. In an object, it is absolute or under `~`. */
  readonly extends?: string;
  readonly default?: Decision;
  readonly sandbox?: Partial<Omit<Policy["sandbox"], "publish" | "setEnv" | `${string}Hosts`>> & {
    readonly deny_hosts?: readonly string[];
    readonly read_only_hosts?: readonly string[];
    readonly unlisted_hosts?: "ask" | "deny";
    readonly set_env?: Readonly<Record<string, string>>;
    readonly publish?: readonly (number | string)[];
  };
  /** Times are such as "30s" or "10m", and sizes such as "512MiB". */
  readonly limits?: {
    readonly timeout?: string;
    readonly job_timeout?: string;
    readonly memory?: string;
    readonly processes?: number;
    readonly cpu_time?: string;
    readonly file_size?: string;
    readonly open_files?: number;
    readonly oom_score?: number;
    readonly tmpfs_size?: string;
    readonly scratch_size?: string;
    readonly disk_reserve?: string;
    readonly process_reserve?: number;
  };
  readonly entry?: { readonly occupied?: boolean; readonly idle_timeout?: string };
  readonly host?: Partial<Policy["host"]>;
  readonly broker?: BrokerAddress;
  /** A range of IDs is "INSIDE:HOST:COUNT". */
  readonly container?: {
    readonly image: string;
    readonly engine?: ContainerPolicy["engine"];
    readonly uid_map?: readonly string[];
    readonly gid_map?: readonly string[];
  };
  readonly checkpoints?: {
    readonly enabled?: boolean;
    readonly max_age?: string;
    readonly max_size?: string;
    readonly max_file_size?: string;
  };
  readonly shell?: { readonly allow?: readonly ShellAllowance[] };
  readonly rule?: readonly RuleInput[];
  readonly file_rule?: readonly FileRuleInput[];
  readonly credential?: readonly CredentialInput[];
}
