import type { Conclusion } from "../machine/conclusion.js";
import type { Cancellation } from "../runtime/cancellation.js";
import type { Started } from "../runtime/entry.js";
import type { GateContext } from "./context.js";
import { decide } from "./decide.js";
import { redactDerived } from "./decision-record.js";
import { type DecisionEvent, decisionEvent, type Events, outcomeEvent } from "./events.js";
import { launch } from "./launch.js";
import { RequestContext } from "./observe.js";
import type { CheckedRequest } from "./request.js";
import { RequestSpan } from "./tracing.js";

export interface Passage {
  readonly request: CheckedRequest;
  readonly cancellation: Cancellation;
  readonly streamed: boolean;
  onStarted(started: Started): void;
}

/** One request from its arrival to its result, told to listeners and to the host's tracer. */
export async function seeThrough(
  site: GateContext,
  events: Events,
  { request, cancellation, streamed, onStarted }: Passage,
): Promise<void> {
  const span = RequestSpan.start();
  const arrivedMs = performance.now();
  try {
    const hearing = new RequestContext(site, request);
    await decide(site, hearing, cancellation, (conclusion) =>
      tellDecision(site, events, span, hearing, conclusion),
    );
    const started = await launch(site, hearing, cancellation, streamed);
    onStarted(started);
    const result = await started.result;
    if (span === null && events.count("outcome") === 0) return;
    const event = outcomeEvent(hearing.flow.context, result, performance.now() - arrivedMs);
    span?.end(event);
    events.emit("outcome", () => event);
  } catch (error) {
    span?.fail(error);
    throw error;
  }
}

export function tellDecision(
  site: GateContext,
  events: Events,
  span: RequestSpan | null,
  { flow, request }: RequestContext,
  conclusion: Conclusion,
): void {
  const make = (): DecisionEvent =>
    decisionEvent(flow.context, conclusion, (names) => withoutCredentials(site, request, names));
  span?.decided(make());
  events.emit("decision", make);
}

/** A name is the last part of a path, and so may be a piece of a credential that holds a slash. */
function withoutCredentials(site: GateContext, { invocation }: CheckedRequest, names: string[]): string[] {
  const words = "argv" in invocation ? invocation.argv : [invocation.command];
  const pieces = new Set(
    site.store.redactor.credentials(words, site.secrets).flatMap((found) => found.split("/")),
  );
  return redactDerived(
    site,
    invocation,
    names.filter((name) => !pieces.has(name)),
  );
}
