import type { Mode } from "../machine/classify.js";
import type { Conclusion } from "../machine/conclusion.js";
import { type Context, known } from "../machine/context.js";
import { programsNamed } from "../machine/program-names.js";
import type { Target } from "../policy/types.js";
import type { Job } from "../runtime/jobs/types.js";
import type { RunResult } from "./types.js";

interface About {
  readonly id: string;
  readonly owner: string | null;
  readonly workspace: string;
  readonly mode: Mode;
  readonly atMs: number;
}

/** One for each decision record. It names programs, never arguments. */
export interface DecisionEvent
  extends About,
    Pick<Conclusion, "state" | "decision" | "code" | "rules" | "waived"> {
  readonly target: Target;
  readonly programs: readonly string[];
  readonly policyDigest: string;
  readonly approvalId?: string;
}

/** One for each result, less its output. That of a job is `running`, and its end is a `job-ended`. */
export interface OutcomeEvent
  extends About,
    Pick<RunResult, "status" | "backend" | "exitCode" | "code" | "limit" | "waived"> {
  /** How many destinations the proxy refused. Their names may come from arguments. */
  readonly refusedHostCount?: number;
  /** From the request to its result. */
  readonly durationMs: number;
}

export type JobEndedEvent = Omit<Job, "argv" | "command">;

export interface GateEvents {
  readonly decision: DecisionEvent;
  readonly outcome: OutcomeEvent;
  /** For every job of the workspace, whoever started it. */
  readonly "job-ended": JobEndedEvent;
}

type Listener<Name extends keyof GateEvents> = (event: GateEvents[Name]) => void;

/** The listeners of one gate. They can watch a request, and never sway it. */
export class Events {
  readonly #listeners: { readonly [Name in keyof GateEvents]: Set<Listener<Name>> } = {
    decision: new Set(),
    outcome: new Set(),
    "job-ended": new Set(),
  };

  names(): string[] {
    return Object.keys(this.#listeners);
  }

  count(name: keyof GateEvents): number {
    return this.#listeners[name].size;
  }

  on<Name extends keyof GateEvents>(name: Name, listener: Listener<Name>): () => void {
    const own: Listener<Name> = (event) => listener(event);
    this.#listeners[name].add(own);
    return () => void this.#listeners[name].delete(own);
  }

  /** Out of our own call, so that what a listener throws is the host's to handle. */
  emit<Name extends keyof GateEvents>(name: Name, make: () => GateEvents[Name]): void {
    for (const listener of this.#listeners[name]) {
      const event = structuredClone(make());
      queueMicrotask(() => listener(event));
    }
  }
}

export function decisionEvent(
  context: Context,
  { state, mode, decision, code, rules, waived }: Conclusion,
  redact: (names: string[]) => string[],
): DecisionEvent {
  const { id, owner, workspace, target } = context.request;
  const { nowMs: atMs, evidence } = known(context, "observation");
  const approvalId = context.approval?.id;
  return {
    ...{ id, owner, workspace, target, mode, atMs, state, decision, code, rules },
    programs: redact(programsNamed(evidence)),
    policyDigest: context.policy.digest,
    ...(waived && { waived }),
    ...(approvalId && { approvalId }),
  };
}

export function jobEndedEvent({ argv, command, ...event }: Job): JobEndedEvent {
  return event;
}

export function outcomeEvent(
  { request: { owner, workspace } }: Context,
  result: RunResult,
  durationMs: number,
): OutcomeEvent {
  const { id, mode, status, backend, exitCode, code, limit, refusedHosts, waived } = result;
  const optional = {
    ...(code && { code }),
    ...(limit && { limit }),
    ...(refusedHosts && { refusedHostCount: refusedHosts.length }),
    ...(waived && { waived }),
  };
  return { id, owner, workspace, mode, atMs: Date.now(), status, backend, exitCode, durationMs, ...optional };
}
