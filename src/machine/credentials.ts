import { hasProxy, isNamedBy } from "../policy/credentials.js";
import type { Credential, Verdict } from "../policy/types.js";
import type { MachineInput } from "./inputs.js";

/** Those that are meant for such a request. Nothing on the host has a proxy, and a file operation needs none. */
export function credentialsInReach({ policy, request }: MachineInput): readonly Credential[] {
  const isCommand = request.file === undefined && request.undo === undefined;
  return isCommand && request.target === "sandbox" ? (policy.credentials ?? []) : [];
}

/** All of an entry's processes share its placeholders. So unless a person is to read the request, the rules must cover all of it. */
export function credentialsGiven(input: MachineInput, verdict: Verdict | null): Credential[] {
  if (!hasProxy(input.policy)) return [];
  return credentialsInReach(input).filter((credential) => {
    if (verdict?.withheld?.includes(credential.name)) return false;
    if (credential.rules === undefined) return true;
    if (verdict?.decision === "ask") return isNamedBy(credential, verdict.rules);
    return verdict?.credentials?.includes(credential.name) === true;
  });
}
