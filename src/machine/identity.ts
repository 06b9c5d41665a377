import type { Policy } from "../policy/types.js";
import type { Mode } from "./classify.js";
import type { MachineInput, Obstacle, OwnerSnapshot } from "./inputs.js";

/** As whom a command runs. */
export interface Identity {
  readonly uid: number;
  readonly mapped: boolean;
  /** It runs on the host as the caller, because the operator has waived the UID condition. */
  readonly waived: boolean;
}

/** The host UID that the policy gives commands in place of the caller's. */
export function mappedUidOf({ broker, container }: Policy): number | null {
  return broker?.uid ?? container?.maps?.uid[0].host ?? null;
}

export function identityOf({ policy, request }: MachineInput, mode: Mode): Identity {
  if (request.undo !== undefined) return { uid: request.uid, mapped: false, waived: false };
  const uid = mappedUidOf(policy);
  if (uid !== null) return { uid, mapped: true, waived: false };
  return { uid: request.uid, mapped: false, waived: mode === "host-native" };
}

/** An owner that was mapped stays so, or dropping `[broker]` would hand it the operator's UID. */
export function obstacleToIdentity(
  { policy, request }: MachineInput,
  { mapped }: OwnerSnapshot,
): Obstacle | null {
  if (
    policy.container?.maps?.uid.some(({ host, count }) => request.uid >= host && request.uid < host + count)
  ) {
    return {
      cause: "The policy maps this owner to the gate's own identity.",
      remedy: `Keep UID ${request.uid} out of \`container.uid_map\`.`,
    };
  }
  if (!mapped || mappedUidOf(policy) !== null) return null;
  return {
    cause: "This owner's commands run under another identity, which this gate cannot assume.",
    remedy:
      "Restore `[broker]` or `container.uid_map` in the policy, or make the owner ordinary with `sallyport owners --reset OWNER`.",
  };
}
