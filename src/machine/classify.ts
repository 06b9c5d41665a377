import type { Target } from "../policy/types.js";
import type { MachineInput, OwnerSnapshot } from "./inputs.js";

export type Mode = "fresh-instance" | "occupied-container" | "host-native";

export function classify(target: Target, owner: OwnerSnapshot): Mode {
  if (target === "host") return "host-native";
  return owner.instance === null ? "fresh-instance" : "occupied-container";
}

/** A server in the background may never end, so it is waited for only if nothing can start beside it. */
export function mustWait(
  { policy, request }: MachineInput,
  { instance, queuedAhead }: OwnerSnapshot,
): boolean {
  if (!request.wait || request.target === "host") return false;
  if (queuedAhead > 0 || instance?.stopping) return true;
  if (instance === null) return false;
  const takesMore = instance.kept !== null && instance.policyDigest === policy.digest;
  return instance.entries > (takesMore ? instance.jobs : 0);
}
