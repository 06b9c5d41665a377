import type { Capability } from "../../machine/capabilities.js";
import type { Finding, GuardedPath, Obstacle } from "../../machine/inputs.js";
import type { Plan } from "../../machine/plan.js";
import type { Ending, HostRefusal } from "../backend.js";
import type { ProcessIdentity } from "../linux/processes.js";

/** The part of a plan that another process needs to carry it out. */
export type LaunchSpec = Pick<
  Plan,
  | "mode"
  | "invocation"
  | "executable"
  | "cwd"
  | "environment"
  | "view"
  | "generation"
  | "instance"
  | "limits"
  | "pty"
  | "network"
  | "cache"
>;

/** The first message to a broker. A launch comes with four descriptors: the runner, stdin, stdout and stderr. */
export type BrokerRequest =
  | {
      readonly type: "launch";
      readonly spec: LaunchSpec;
      readonly guarded: readonly GuardedPath[];
      /** The path by which the client came. The command must be unable to change where it leads. */
      readonly socket: string;
      readonly holder: string | null;
    }
  | { readonly type: "release"; readonly instanceId: string; readonly holder: string | null }
  | { readonly type: "clear-cache"; readonly cache: string }
  | { readonly type: "test-isolation" }
  | { readonly type: "inspect"; readonly workspace: string };

/** To the process that runs an entry. When the connection drops, it ends the entry. */
export type Order = { readonly type: "terminate"; readonly graceMs: number } | { readonly type: "recorded" };

/** From that process. After `refused`, nothing was started. */
export type Report =
  | { readonly type: "hello" }
  | { readonly type: "refused"; readonly obstacle: Obstacle; readonly busy?: true }
  | { readonly type: "holder"; readonly holder: string }
  | { readonly type: "root"; readonly root: ProcessIdentity | null }
  | { readonly type: "refused-host"; readonly refusal: HostRefusal }
  | { readonly type: "ended"; readonly ending: Ending }
  | { readonly type: "found"; readonly finding: Finding<unknown> };

/** What a broker says of itself and of a workspace. */
export interface Inspection {
  readonly version: string;
  readonly mayRead: boolean;
  readonly mayWrite: boolean;
  readonly lacks: readonly Capability[];
}

export function launchSpecOf(plan: Plan): LaunchSpec {
  const {
    mode,
    invocation,
    executable,
    cwd,
    environment,
    generation,
    instance,
    limits,
    pty,
    network,
    cache,
  } = plan;
  const view = { ...plan.view, watched: [] };
  return {
    mode,
    invocation,
    executable,
    cwd,
    environment,
    view,
    generation,
    instance,
    limits,
    pty,
    network,
    cache,
  };
}
