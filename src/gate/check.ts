import { conclusionOf, waiverOf } from "../machine/conclusion.js";
import { known } from "../machine/context.js";
import type { OwnerSnapshot } from "../machine/inputs.js";
import type { GateContext } from "./context.js";
import { RequestContext } from "./observe.js";
import type { CheckedRequest } from "./request.js";
import type { CheckResult } from "./types.js";

/** The machine of a real run, stopped before its commit. */
export async function check(site: GateContext, request: CheckedRequest): Promise<CheckResult> {
  const hearing = new RequestContext({ ...site, approver: null }, request);
  await site.store.database.reading(() => {
    const owner = whenStarted(site.ledger.forecast(hearing.party, hearing.pinnedDigest));
    hearing.present(owner, false);
    // A request that would wait gets the answer that it would get at its turn.
    if (hearing.flow.state === "queued") hearing.present(atItsTurn(owner, hearing.pinnedDigest), false);
  });

  const { context } = hearing.flow;
  const { decision, mode, code } = conclusionOf(hearing.flow.state, context);
  const { message, remedy } = context.refusal ?? {
    message: known(context, "verdict").message,
    remedy: undefined,
  };
  const current = site.policy.current();
  const lineOf = (id: string | null): { line?: number } => {
    const line =
      id !== null && current.policy.digest === context.policy.digest ? current.lines.get(id) : undefined;
    return line === undefined ? {} : { line };
  };
  return {
    decision: decision ?? "deny",
    mode,
    ...waiverOf(context),
    code: decision === "ask" ? "approval-required" : code,
    message:
      context.approval !== null && decision === "allow" ? "An approver has granted this command." : message,
    ...(remedy === undefined ? {} : { remedy }),
    rules: (context.verdict?.rules ?? []).map((rule) => ({ ...rule, ...lineOf(rule.id) })),
    parts: (context.verdict?.parts ?? []).map(({ words: _words, ...part }) => ({
      ...part,
      ...lineOf(part.rule),
    })),
  };
}

/** A real request waits for a holder that is being started. */
function whenStarted(owner: OwnerSnapshot): OwnerSnapshot {
  const { instance, generation } = owner;
  if (instance?.kept?.provenGeneration !== null) return owner;
  return { ...owner, instance: { ...instance, kept: { ...instance.kept, provenGeneration: generation } } };
}

function atItsTurn({ instance, ...owner }: OwnerSnapshot, policyDigest: string | null): OwnerSnapshot {
  const stays = instance?.kept && instance.policyDigest === policyDigest && !instance.stopping;
  return { ...owner, instance: stays ? { ...instance, entries: instance.jobs } : null, queuedAhead: 0 };
}
