import type { Conclusion } from "../machine/conclusion.js";
import { type Context, known } from "../machine/context.js";
import type { Invocation } from "../policy/types.js";
import { judgedInvocation } from "../policy/windows.js";
import type { DecisionRecord } from "../store/records.js";
import type { GateContext } from "./context.js";
import { hasTimedOut, isBeyondLimits } from "./parse-deadline.js";

/** Beyond these, a credential is found again only by its own shape or label. */
const MAX_CREDENTIALS_FOLLOWED: number = 64;

type Secrecy = Pick<GateContext, "store" | "secrets">;

/** What the machine was given and concluded, less environment values and credentials. Call it under the lock. */
export function decisionRecord(site: GateContext, context: Context, conclusion: Conclusion): DecisionRecord {
  const { id, environment, upstream, invocation, ...request } = context.request;
  const { nowMs, evidence, ...observation } = known(context, "observation");
  const { view, backend, isolation, host, ...aboutRequest } = evidence;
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
        ...redactDerived(site, invocation, aboutRequest),
        backend,
        isolation,
        host,
        view: "found" in view ? { found: site.store.journal.keepView(view.found) } : view,
      },
    },
    ...(context.approval === null ? {} : { approval: context.approval }),
    ...(hasTimedOut(judgedInvocation(context.request)) ? { parseTimedOut: true } : {}),
    ...(isBeyondLimits(invocation) ? { beyondLimits: true } : {}),
    conclusion,
  };
}

export function redactInvocation({ store, secrets }: Secrecy, invocation: Invocation): Invocation {
  return "argv" in invocation
    ? { argv: store.redactor.argv(invocation.argv, secrets) }
    : { command: store.redactor.text(invocation.command, secrets) };
}

/** Names, paths and messages may repeat a piece of the command, without what marked it as a credential. */
export function redactDerived<T>(
  { store: { redactor }, secrets }: Secrecy,
  invocation: Invocation,
  value: T,
): T {
  const found = redactor.credentials("argv" in invocation ? invocation.argv : [invocation.command], secrets);
  const sought = [...secrets, ...found.slice(0, MAX_CREDENTIALS_FOLLOWED)];
  return mapStrings(value, (text) => redactor.text(text, sought));
}

function mapStrings<T>(value: T, change: (text: string) => string): T {
  if (typeof value === "string") return change(value) as T;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change)) as T;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapStrings(item, change)])) as T;
}
