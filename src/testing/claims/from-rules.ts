// Claims derived from a policy's own rules, for when nobody has written any.
import { instancesOf } from "../search/leads.js";
import { counterexampleOf } from "../search/search.js";
import { decide, type Trial } from "../search/trial.js";
import type { LoadedPolicy } from "./load.js";
import type { Claim, ClaimResult } from "./types.js";

/** Each deny and each ask holds, however its command is spelt. */
export function claimsOfRules({ policy }: LoadedPolicy): Claim[] {
  return policy.rules.flatMap(({ id, decision, command, withFlags, withoutFlags, args, owners, targets }) => {
    if (decision === "allow") return [];
    const kind =
      decision === "deny" ? { always_denies: command } : { never_allows: command, target: targets[0] };
    const conditions = { with_flags: withFlags, without_flags: withoutFlags, args, owners };
    return { name: `rule ${id} holds in every spelling`, ...kind, ...conditions };
  });
}

/** Loading tests an example against its own rule. This tests it against the whole policy and the machine. */
export function checkExamples(loaded: LoadedPolicy): ClaimResult[] {
  return loaded.policy.rules.flatMap(({ id, decision, owners, targets: [target = "sandbox"] }, index) => {
    const examples = loaded.input.rule?.[index]?.match ?? [];
    if (examples.length === 0) return [];
    const owner = owners?.flatMap(instancesOf)[0] ?? null;
    const [counterexample = null] = examples.flatMap((command) => {
      const trial: Trial = { invocation: { command }, owner, ownerState: "idle", target };
      const outcome = decide(loaded.policy, trial);
      return outcome.decision === decision ? [] : counterexampleOf(loaded, trial, outcome);
    });
    return { name: `rule ${id} decides its examples`, cases: examples.length, counterexample, notes: [] };
  });
}
