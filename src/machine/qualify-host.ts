import type { Policy } from "../policy/types.js";
import type { Evidence, Obstacle, ParsedRequest } from "./inputs.js";

export interface HostInput {
  readonly policy: Policy;
  readonly request: Pick<ParsedRequest, "uid" | "target">;
}

const COULD_WRITE: string =
  "Commands cannot run on the host: there they could write the policy that governs them.";

/** What stands against the host for this identity, or `null`. That a host rule covers the command comes next. */
export function obstacleToHost(
  { policy: { broker, container, host }, request }: HostInput,
  evidence: Pick<Evidence, "host">,
): Obstacle | null {
  if (container?.maps) {
    return {
      cause: "This owner's identity exists only in a container, so its commands cannot run on the host.",
      remedy: "Run the command in the sandbox. `host.unconfined` never covers a mapped owner.",
    };
  }
  if (broker === null) {
    if (host.unconfined) return null;
    return {
      cause: COULD_WRITE,
      remedy:
        "Run the command in the sandbox, set up a `[broker]`, or accept the risk with `host.unconfined = true`.",
    };
  }
  if (broker.uid === 0 || broker.uid === request.uid) {
    return { cause: COULD_WRITE, remedy: "Run the broker as a UID that is neither root nor the gate's own." };
  }
  if ("obstacle" in evidence.host)
    return { cause: COULD_WRITE, remedy: `${evidence.host.obstacle.cause} ${evidence.host.obstacle.remedy}` };
  if (evidence.host.found.uid === broker.uid) return null;
  return { cause: COULD_WRITE, remedy: `The permissions were measured for another UID than ${broker.uid}.` };
}
