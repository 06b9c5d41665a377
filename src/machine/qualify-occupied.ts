import { mappedUidOf } from "./identity.js";
import type { Evidence, MachineInput, Observation, Obstacle } from "./inputs.js";

const BUSY: string = "This owner is already running a command, and nothing may start beside it.";
const WAIT_OR_STOP: string = "Queue the request with `wait`, or end the instance with `sallyport stop`.";

/** What stands against entering the owner's live instance, or `null`. */
export function obstacleToJoining(
  { policy, request }: MachineInput,
  { owner, evidence }: Observation,
): Obstacle | null {
  const { instance } = owner;
  if (instance === null) return unfit("has gone");
  if (!policy.entry.occupied) {
    return {
      cause: BUSY,
      remedy: "Queue the request with `wait`, give it an owner of its own, or set `entry.occupied = true`.",
    };
  }
  if (instance.stopping) return unfit("is being stopped");
  if (instance.policyDigest !== policy.digest) return unfit("was made under another policy");
  if (instance.uid !== (mappedUidOf(policy) ?? request.uid)) return unfit("runs under another identity");
  const unproven = obstacleToSharing(evidence);
  if (unproven !== null) return { cause: `${BUSY} ${unproven.cause}`, remedy: unproven.remedy };
  if (instance.kept === null) return unfit("was not made to be shared");
  if (instance.kept.provenGeneration === null) return unfit("cannot be proven to be the recorded one");
  if (instance.kept.provenGeneration !== owner.generation) return unfit("belongs to another generation");
  return null;
}

/** Whether only the owner's foreground commands keep the request out. A job may never end. */
export function isBehindCommands(input: MachineInput, observation: Observation): boolean {
  const { instance, queuedAhead } = observation.owner;
  if (instance === null) return queuedAhead > 0;
  return instance.jobs === 0 && obstacleToJoining(input, observation) !== null;
}

/** Why this host is not known to keep the entries of one instance apart, or `null`. */
export function obstacleToSharing({ isolation }: Pick<Evidence, "isolation">): Obstacle | null {
  if ("obstacle" in isolation) return isolation.obstacle;
  if (isolation.found.testedOn === isolation.found.runningOn) return null;
  return {
    cause: "The kernel, the backend or Sallyport has changed since the isolation self-test.",
    remedy: "Run `sallyport doctor`, which repeats the test.",
  };
}

function unfit(because: string): Obstacle {
  return { cause: `This owner's instance ${because}, so nothing may start in it.`, remedy: WAIT_OR_STOP };
}
