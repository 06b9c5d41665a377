import { conclusionOf } from "../machine/conclusion.js";
import { known } from "../machine/context.js";
import { Hearing } from "./hearing.js";
import type { CheckedRequest } from "./request.js";
import type { Site } from "./site.js";
import type { CheckResult } from "./types.js";

/** The machine of a real run, stopped before its commit. */
export async function check(site: Site, request: CheckedRequest): Promise<CheckResult> {
  const { ledger, workspace } = site;
  const hearing = new Hearing(site, request);
  const owner = await site.store.database.reading(() =>
    ledger.snapshot(workspace, request.owner, null, (lease) => ledger.isAlive(lease)),
  );
  hearing.present(owner, false);
  // A request that would wait gets the answer that it would get at its turn.
  if (hearing.flow.state === "queued") hearing.present({ ...owner, instance: null, queuedAhead: 0 }, false);

  const { context } = hearing.flow;
  const { decision, mode, code } = conclusionOf(hearing.flow.state, context);
  const { message, remedy } = context.refusal ?? {
    message: known(context, "verdict").message,
    remedy: undefined,
  };
  return {
    decision: decision ?? "deny",
    mode,
    code,
    message,
    ...(remedy === undefined ? {} : { remedy }),
    rules: context.verdict?.rules ?? [],
  };
}
