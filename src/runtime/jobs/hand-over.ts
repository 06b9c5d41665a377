import { redactInvocation } from "../../gate/decision-record.js";
import type { RequestContext } from "../../gate/observe.js";
import type { RunResult } from "../../gate/types.js";
import { waiverOf } from "../../machine/conclusion.js";
import { known, type MachineEvent } from "../../machine/context.js";
import type { MachineInput } from "../../machine/inputs.js";
import type { Plan } from "../../machine/plan.js";
import { digestOf } from "../../policy/digest.js";
import type { Backend } from "../../spawn/backend.js";
import { type Detachment, startDetached } from "../../spawn/detach.js";
import { ownScript } from "../../spawn/own-script.js";
import { timeLimit } from "../../time-limit.js";
import type { RequestKey } from "../ledger.js";
import { launchFailure } from "../outcomes.js";
import type { Runtime } from "../runtime.js";
import { NO_OUTPUT, settle } from "../settle.js";
import { findJob, resultOfJob } from "./results.js";

const MAX_QUOTED_CHARACTERS: number = 300;
const LAUNCHED_WITHIN_MS: number = 30_000;
const LATE: Error = new Error("its keeper did not start in time");

/** What a keeper writes to its stderr to let its caller go. */
export const LAUNCHED: string = "\0";

/** What a keeper is told. An admission cannot travel, so the keeper's own machine makes it again from these. */
export interface KeeperInput extends MachineInput {
  readonly events: readonly MachineEvent[];
  readonly planDigest: string;
  readonly state: string;
  readonly backend: string;
  /** The lease under which the entry was admitted. */
  readonly lease: string;
  readonly secrets: readonly string[];
  /** In base64. */
  readonly stdin: string | null;
  readonly maxOutputBytes: number;
  readonly detachment?: Detachment;
}

/** Call it under the lock that admits the job. */
export function registerJob(runtime: Runtime, party: RequestKey, plan: Plan): void {
  const { mode, backend, policyDigest } = plan;
  const invocation = redactInvocation(runtime, plan.invocation);
  const description = {
    invocation,
    mode,
    backend,
    ...waiverOf({ plan }),
    policyDigest,
    pty: plan.pty,
    startedAtMs: Date.now(),
  };
  runtime.store.jobs.add({ ...party, description, stdin: plan.stdin === "stream" ? 1 : 0 });
}

/** Starts a keeper for an admitted job, and waits until it has launched the command or failed to. */
export async function handOver(
  runtime: Runtime,
  backend: Backend,
  hearing: RequestContext,
): Promise<RunResult> {
  const { store, ledger, secrets } = runtime;
  const { flow, party, request } = hearing;
  const lease = ledger.lease().name;
  const input: KeeperInput = {
    policy: flow.context.policy,
    request: known(flow.context, "request"),
    events: flow.events,
    planDigest: digestOf(known(flow.context, "plan")),
    state: store.folder,
    backend: backend.spec,
    lease,
    secrets,
    stdin: Buffer.isBuffer(request.stdin) ? request.stdin.toString("base64") : null,
    maxOutputBytes: request.maxOutputBytes,
  };
  const fault = await startKeeper(input).catch((error: unknown) => error);
  // A late keeper is still alive, so it must be shut out in the same step.
  const isStillOurs =
    fault === LATE
      ? await store.database.locked("NORMAL", () => store.entries.withhold(party.id, lease))
      : (await store.database.reading(() => store.entries.find(party.id)))?.lease === lease;
  if (isStillOurs) return settle(runtime, hearing, launchFailure(fault), NO_OUTPUT);
  await runtime.recovery.run();
  const job = await findJob(store, party.id, null);
  // A command that has already ended still gets the same answer, so that a caller has one case to handle.
  const didStart = job.outcome?.status !== "failed" && job.outcome?.status !== "uncertain";
  return resultOfJob(store, didStart ? { ...job, outcome: null } : job);
}

/** Resolves when the keeper has launched the command, or else with what went wrong. */
async function startKeeper(input: KeeperInput): Promise<string> {
  const stderr = await startDetached(ownScript("runtime/jobs/keeper-main.js"), (detachment) =>
    JSON.stringify({ ...input, detachment }),
  );
  const cancelLimit = timeLimit(LAUNCHED_WITHIN_MS, () => stderr.destroy(LATE));
  let said = "";
  try {
    for await (const chunk of stderr) {
      said = (said + chunk).slice(-MAX_QUOTED_CHARACTERS);
      if (said.includes(LAUNCHED)) break;
    }
  } finally {
    cancelLimit();
  }
  return `its keeper failed: ${said.trim() || "it was killed"}`;
}
