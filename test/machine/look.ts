import { RequestFlow } from "../../src/machine/drive.js";
import { digestOf } from "../../src/policy/digest.js";
import { normalise } from "../../src/policy/normalise.js";
import {
  approvalWith,
  instanceWith,
  observationWith,
  requestWith,
} from "../../src/testing/machine/inputs.js";

export const BROKER = { broker: { socket: "/run/broker.sock", uid: 2000 } };
export const HOST_RULE = { rule: [{ id: "host", decision: "allow", command: ["git"], target: "host" }] };
export const SHARED = { entry: { occupied: true } };

/** A mapped host request that nothing stands against. */
export const BROKERED = {
  policy: { ...BROKER, ...HOST_RULE },
  request: { target: "host" },
  evidence: { host: { found: { uid: 2000, guarded: [{ path: "/state", deep: true }] } } },
};
export const WAIVED = { policy: { host: { unconfined: true }, ...HOST_RULE }, request: { target: "host" } };

/** One look at the locked owner. `instance` changes a live instance that could be joined. */
export function look({ policy: written, request, instance, approval, owner, takesTurn, ...seen } = {}) {
  const policy = normalise({ default: "allow", ...written });
  const kept = { id: "instance-1", provenGeneration: 3 };
  const live = instance ? instanceWith({ policyDigest: policy.digest, kept, ...instance }) : null;
  const flow = new RequestFlow({ policy, request: requestWith(request) });
  const observation = observationWith({ ...seen, owner: { generation: 3, instance: live, ...owner } });
  flow.send({ type: "LOCKED", observation, takesTurn });
  if (approval) flow.send({ type: "APPROVAL_READ", approval: approvalWith(approval) });
  return flow;
}

/** A policy with these ranges of UIDs, and an engine that was found for `declared`. */
export function contained(uid_map, declared = { image: "a", uid_map }) {
  const container = { declared: digestOf(normalise({ container: declared }).container) };
  return {
    policy: { container: { image: "a", uid_map }, ...SHARED },
    evidence: { backend: { found: { name: "container", version: "1", lacks: [], container } } },
  };
}

export const lacking = (...lacks) => ({ backend: { found: { name: "landlock", version: "1", lacks } } });
export const viewOf = (...mounts) => ({
  view: { found: { mounts: [{ kind: "write", path: "/workspace" }, ...mounts], watched: [] } },
});
