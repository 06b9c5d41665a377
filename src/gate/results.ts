import { classify } from "../machine/classify.js";
import { conclusionOf, waiverOf } from "../machine/conclusion.js";
import { applyRules, known } from "../machine/context.js";
import { credentialNames } from "../machine/plan.js";
import { CANCELLED } from "../machine/refusal.js";
import { failure, KILLED, outcomeBeforeStart } from "../runtime/outcomes.js";
import { forecastOwner } from "../runtime/owners.js";
import { NO_OUTPUT, STILL_WAITING } from "../runtime/record.js";
import { redactDerived } from "../runtime/redaction.js";
import type { RunResult, UndoResult } from "../runtime/types.js";
import { afterAbort } from "../signals.js";
import { pendingFields } from "./approval/ask.js";
import type { RequestContext } from "./observe.js";
import type { CheckResult } from "./types.js";

const REFUSED = { status: "refused", backend: null, exitCode: null, signal: null, ...NO_OUTPUT } as const;

export function unadmittedResult({ gate, flow, key: { id }, asked }: RequestContext): RunResult {
  const { context } = flow;
  const result = { id, mode: known(context, "mode"), ...waiverOf(context), ...REFUSED, notices: [] };
  const { executable } = known(context, "observation").evidence;
  if (flow.is("unstartable") && "obstacle" in executable)
    return {
      ...result,
      ...failure("program-not-found", redactDerived(gate, context.request.invocation, executable.obstacle)),
    };
  const refusal = known(context, "refusal");
  const pending = refusal.code === "approval-required" && pendingFields(known(context, "approval"), asked);
  return { ...result, ...refusal, ...pending };
}

/** A request that is aborted before its start never starts, so its caller need not wait for the database. */
export function answerEarlyOnAbort({ gate: { store }, flow, key, call }: RequestContext): () => void {
  const answer = (): void => {
    const early = { id: key.id, ...REFUSED, notices: [STILL_WAITING] };
    if (flow.is("committing") || flow.is("admitted")) {
      const { mode, backend } = known(flow.context, "plan");
      call.answer({
        ...outcomeBeforeStart(KILLED),
        ...early,
        status: "killed",
        mode,
        backend,
        ...waiverOf(flow.context),
      });
    } else if (flow.is("received") || flow.is("queued") || flow.is("awaiting")) {
      call.answer({
        ...early,
        ...CANCELLED,
        mode: classify(call.request.target, forecastOwner(store, key, null)),
      });
    }
  };
  return afterAbort(call.signal, () => void store.database.reading(answer).catch(() => {}));
}

export function undoResult({ flow }: RequestContext, result: RunResult): UndoResult {
  const { id, status, notices, changes, code, message, remedy } = result;
  const conflicts = flow.context.observation?.evidence.undo?.conflicts;
  return {
    id,
    status: status === "exited" ? "done" : status === "refused" ? status : "failed",
    notices,
    ...(changes && { changes }),
    ...(code && message && remedy && { code, message, remedy }),
    ...(code === "undo-conflict" && conflicts && { conflicts }),
  };
}

export function checkResult({ gate, flow }: RequestContext): CheckResult {
  const { context } = flow;
  const { decision, mode, code } = conclusionOf(flow.state, context);
  const { message, remedy } = context.refusal ?? {
    message: known(context, "verdict").message,
    remedy: undefined,
  };
  const credentials = decision === "deny" ? [] : credentialNames(context.plan);
  // A policy can be tried out on a host where nothing can run.
  const verdict = context.verdict ?? (code === "backend-unavailable" ? applyRules(context) : null);
  const current = gate.policy.current();
  const { baseline, rules, fileRules = [] } = context.policy;
  const inherited = new Set<string | null>(
    baseline && [...rules, ...fileRules].flatMap(({ id, from }) => (from === "baseline" ? id : [])),
  );
  const lineOf = (id: string | null): { line?: number; file?: string } => {
    const line =
      id !== null && current.policy.digest === context.policy.digest ? current.lines.get(id) : undefined;
    if (line === undefined) return {};
    return inherited.has(id) ? { line, file: baseline?.path } : { line };
  };
  return {
    decision: decision ?? "deny",
    mode,
    ...waiverOf(context),
    code: decision === "ask" ? "approval-required" : code,
    message:
      context.approval !== null && decision === "allow" ? "An approver has granted this command." : message,
    ...(remedy === undefined ? {} : { remedy }),
    rules: (verdict?.rules ?? []).map((rule) => ({ ...rule, ...lineOf(rule.id) })),
    ...(credentials.length > 0 && { credentials }),
    parts: (verdict?.parts ?? []).map(({ words: _words, ...part }) => ({
      ...part,
      ...lineOf(part.rule),
    })),
  };
}
