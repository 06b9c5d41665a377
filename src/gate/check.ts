import { conclusionOf } from "../machine/conclusion.js";
import { known } from "../machine/context.js";
import { Hearing } from "./hearing.js";
import type { CheckedRequest } from "./request.js";
import type { Site } from "./site.js";
import type { CheckResult } from "./types.js";

/** The machine of a real run, stopped before its commit. */
export async function check(site: Site, request: CheckedRequest): Promise<CheckResult> {
  const { ledger, workspace } = site;
  const hearing = new Hearing({ ...site, approver: null }, request);
  await site.store.database.reading(() => {
    const owner = ledger.snapshot(workspace, request.owner, null, (lease) => ledger.isAlive(lease));
    hearing.present(owner, false);
    // A request that would wait gets the answer that it would get at its turn.
    if (hearing.flow.state === "queued") hearing.present({ ...owner, instance: null, queuedAhead: 0 }, false);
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
