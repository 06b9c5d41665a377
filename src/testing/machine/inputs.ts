// The only place where tests build the machine's inputs. A new field gets its harmless value here.
import type {
  ApprovalEvidence,
  Evidence,
  Finding,
  InstanceSnapshot,
  Observation,
  OwnerSnapshot,
  ParsedRequest,
} from "../../machine/inputs.js";

export type ObservationParts = Partial<Omit<Observation, "owner" | "evidence">> & {
  readonly owner?: Partial<OwnerSnapshot>;
  readonly evidence?: Partial<Evidence>;
};

export const MISSING: Finding<never> = { obstacle: { cause: "It is missing.", remedy: "Supply it." } };

export function requestWith(parts: Partial<ParsedRequest> = {}): ParsedRequest {
  return {
    id: "request-1",
    invocation: { argv: ["git", "status"] },
    owner: "agent",
    target: "sandbox",
    workspace: "/workspace",
    uid: 1000,
    environment: { PATH: "/usr/bin" },
    envNames: [],
    hasRelativePath: false,
    stdin: "none",
    timeoutMs: null,
    wait: false,
    background: false,
    pty: null,
    carryCwd: false,
    upstream: {},
    ...parts,
  };
}

/** By default, an idle owner on a host where nothing stands in the way. */
export function observationWith({ owner, evidence, ...parts }: ObservationParts = {}): Observation {
  return {
    nowMs: 0,
    cancelled: false,
    standing: "pinned",
    runningJobs: 0,
    ...parts,
    owner: { mapped: false, generation: 0, instance: null, queuedAhead: 0, ...owner },
    evidence: {
      backend: { found: { name: "bubblewrap", version: "1.0", lacks: [] } },
      isolation: { found: { testedOn: "this", runningOn: "this" } },
      host: MISSING,
      view: { found: { mounts: [{ kind: "write", path: "/workspace" }], watched: [] } },
      cwd: { found: "/workspace" },
      programs: [],
      executable: { found: { path: "/usr/bin/git", realPath: "/usr/bin/git", launchAs: "git" } },
      ...evidence,
    },
  };
}

export function instanceWith(parts: Partial<InstanceSnapshot> = {}): InstanceSnapshot {
  return {
    policyDigest: "0".repeat(64),
    uid: 1000,
    entries: 1,
    jobs: 0,
    stopping: false,
    kept: null,
    ...parts,
  };
}

export function approvalWith(parts: Partial<ApprovalEvidence> = {}): ApprovalEvidence {
  return {
    id: "approval-1",
    digest: "0",
    state: "pending",
    expiresAtMs: 2 ** 32,
    approverAtHand: false,
    ...parts,
  };
}
