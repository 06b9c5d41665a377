import type { Mode } from "./classify.js";
import type { MachineInput, Obstacle, OwnerSnapshot } from "./inputs.js";

/** As whom a command runs. */
export interface Identity {
  readonly uid: number;
  readonly mapped: boolean;
  /** It runs on the host as the caller, because the operator has waived the UID condition. */
  readonly waived: boolean;
}

export function identityOf({ policy, request }: MachineInput, mode: Mode): Identity {
  if (policy.broker !== null) return { uid: policy.broker.uid, mapped: true, waived: false };
  return { uid: request.uid, mapped: false, waived: mode === "host-native" };
}

/** An owner that was mapped stays so, or dropping `[broker]` would hand it the operator's UID. */
export function obstacleToIdentity({ policy }: MachineInput, { mapped }: OwnerSnapshot): Obstacle | null {
  if (!mapped || policy.broker !== null) return null;
  return {
    cause: "This owner's commands run under another identity, which this gate cannot assume.",
    remedy:
      "Restore `[broker]` in the policy, or make the owner ordinary with `sallyport owners --reset OWNER`.",
  };
}
