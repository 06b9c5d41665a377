import { resolve } from "node:path/posix";
import type { Mode } from "../../machine/classify.js";
import { RequestFlow } from "../../machine/drive.js";
import type { OwnerSnapshot } from "../../machine/inputs.js";
import { programNames } from "../../policy/evaluate.js";
import type { Decision, Invocation, Policy, Program, Target } from "../../policy/types.js";
import { approvalWith, instanceWith, observationWith, requestWith } from "../machine/inputs.js";
import { PROGRAM_FOLDER } from "./spelling.js";

export const OWNER_STATES = ["idle", "used before", "busy", "keeping an instance", "mapped"] as const;

export interface Trial {
  readonly invocation: Invocation;
  readonly owner: string | null;
  readonly ownerState: (typeof OWNER_STATES)[number];
  readonly target: Target;
}

export interface Outcome {
  readonly mode: Mode;
  readonly decision: Decision;
  readonly message: string;
  readonly rules: readonly string[];
}

/** What the real machine decides, on a host where every program exists and everything can be enforced. */
export function decide(policy: Policy, trial: Trial): Outcome {
  const { invocation, owner, target } = trial;
  const uid = policy.broker?.uid === 1000 ? 1001 : 1000;
  const flow = new RequestFlow({ policy, request: requestWith({ invocation, owner, target, uid }) });
  const sandbox = policy.sandbox.backend === "auto" ? "bubblewrap" : policy.sandbox.backend;
  const observation = observationWith({
    owner: snapshotOf(policy, trial, policy.broker?.uid ?? uid),
    evidence: {
      backend: { found: { name: target === "host" ? "host" : sandbox, version: "1.0", lacks: [] } },
      host: { found: { uid: policy.broker?.uid ?? uid, guarded: [] } },
      programs: programNames(invocation).map((name) => [name, programAt(policy, name)]),
    },
  });
  const { mode, decision } = flow.decide(observation, approvalWith);
  const { verdict, refusal } = flow.context;
  if (decision === null) throw new Error("A request that does not wait was queued.");
  const rules = verdict?.rules.filter((rule) => rule.decision === decision).map(({ id }) => id) ?? [];
  return { mode, decision, message: (refusal ?? verdict)?.message ?? "", rules };
}

function snapshotOf({ digest }: Policy, { ownerState }: Trial, uid: number): Partial<OwnerSnapshot> {
  const instance = instanceWith({ policyDigest: digest, uid });
  switch (ownerState) {
    case "idle":
      return {};
    case "used before":
      return { generation: 3 };
    case "busy":
      return { generation: 1, instance };
    case "keeping an instance":
      return { generation: 1, instance: { ...instance, kept: { id: "kept", provenGeneration: 1 } } };
    case "mapped":
      return { generation: 1, mapped: true };
  }
}

function programAt({ sandbox }: Policy, name: string): Program {
  const path = resolve(name.includes("/") ? "/workspace" : PROGRAM_FOLDER, name);
  const writable = sandbox.write.some((root) => path.startsWith(`${resolve("/workspace", root)}/`));
  return { path, realPath: path, writable };
}
