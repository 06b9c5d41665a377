import type { Conclusion } from "../machine/conclusion.js";
import { type Context, known } from "../machine/context.js";
import type { Invocation } from "../policy/types.js";
import type { DecisionRecord } from "../store/records.js";
import type { Site } from "./site.js";

/** What the machine was given and concluded, less environment values and credentials. Call it under the lock. */
export function decisionRecord(site: Site, context: Context, conclusion: Conclusion): DecisionRecord {
  const { id, environment, invocation, ...request } = context.request;
  const { nowMs, evidence, ...observation } = known(context, "observation");
  const { view, backend, ...aboutRequest } = evidence;
  return {
    kind: "decision",
    id,
    atMs: nowMs,
    policyDigest: context.policy.digest,
    request: {
      ...request,
      invocation: redactInvocation(site, invocation),
      variables: Object.keys(environment),
    },
    observation: {
      ...observation,
      evidence: {
        ...redactStrings(site, aboutRequest),
        backend,
        view: "found" in view ? { found: site.store.journal.keepView(view.found) } : view,
      },
    },
    conclusion,
  };
}

function redactInvocation({ store, secrets }: Site, invocation: Invocation): Invocation {
  return "argv" in invocation
    ? { argv: store.redactor.argv(invocation.argv, secrets) }
    : { command: store.redactor.text(invocation.command, secrets) };
}

/** Names, paths and messages may repeat a word of the command. */
export function redactStrings<T>(site: Pick<Site, "store" | "secrets">, value: T): T {
  if (typeof value === "string") return site.store.redactor.text(value, site.secrets) as T;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => redactStrings(site, item)) as T;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, redactStrings(site, item)]),
  ) as T;
}
