import { deepFreeze } from "../freeze.js";
import type { BackendName, Invocation } from "../policy/types.js";
import type { Mode } from "./classify.js";
import type { Executable, Finding, MachineInput, Observation, ParsedRequest, View } from "./inputs.js";

/** The final description of an entry. Having one grants nothing: a backend takes only an `Admission`. */
export interface Plan {
  readonly id: string;
  readonly mode: Mode;
  readonly backend: BackendName;
  readonly invocation: Invocation;
  readonly executable: Executable;
  readonly cwd: string;
  readonly environment: Readonly<Record<string, string>>;
  readonly stdin: ParsedRequest["stdin"];
  readonly uid: number;
  readonly view: View;
  readonly timeoutMs: number | null;
  readonly generation: number;
  readonly policyDigest: string;
}

export function makePlan(
  { policy, request }: MachineInput,
  mode: Mode,
  { owner, evidence }: Observation,
): Plan {
  return deepFreeze({
    id: request.id,
    mode,
    backend: found(evidence.backend).name,
    invocation: request.invocation,
    executable: found(evidence.executable),
    cwd: found(evidence.cwd),
    environment: request.environment,
    stdin: request.stdin,
    uid: request.uid,
    view: found(evidence.view),
    timeoutMs: shorter(request.timeoutMs, policy.limits.timeoutMs),
    generation: mode === "fresh-instance" ? owner.generation + 1 : owner.generation,
    policyDigest: policy.digest,
  });
}

function found<T>(finding: Finding<T>): T {
  if ("obstacle" in finding) throw new Error(`No plan can be made: ${finding.obstacle.cause}`);
  return finding.found;
}

/** A request may shorten the policy's time limit, never extend it. */
function shorter(firstMs: number | null, secondMs: number | null): number | null {
  return firstMs === null || secondMs === null ? (firstMs ?? secondMs) : Math.min(firstMs, secondMs);
}
