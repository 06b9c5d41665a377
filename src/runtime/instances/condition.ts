import type { Retirement } from "../../machine/instance-chart.js";
import { proveHolder } from "../../spawn/registry.js";
import type { Instance, Kept } from "../../store/owners.js";

export function provenGeneration({ backend, holder }: Kept): number | null {
  return holder === null ? null : proveHolder(backend, holder);
}

/** Why an instance is due to be retired, or `null`. `policyDigest` is that of the policy in force, if one is. */
export function reasonToRetire(
  instance: Instance,
  entries: number,
  policyDigest: string | null,
): Retirement | null {
  const { kept, retiring, usedAtMs } = instance;
  if (retiring !== null || kept === null) return retiring;
  if (entries === 0 && Date.now() >= usedAtMs + kept.idleTimeoutMs) return "idle";
  // Its first entry starts the holder.
  const isStarting = kept.holder === null && entries > 0;
  if (!isStarting && provenGeneration(kept) === null) return "holder-lost";
  return entries === 0 && policyDigest !== null && policyDigest !== instance.policyDigest
    ? "policy-changed"
    : null;
}
