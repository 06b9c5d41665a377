import { createRequire } from "node:module";
import type * as Telemetry from "@opentelemetry/api";
import { codeOf } from "../errno.js";
import { VERSION } from "../version.js";
import type { DecisionEvent, OutcomeEvent } from "./events.js";

/** Where every copy of the API keeps what an SDK has registered. */
const REGISTRY: symbol = Symbol.for("opentelemetry.js.api.1");

let api: typeof Telemetry | undefined;

/** The span of one request, under the caller's active span. */
export class RequestSpan {
  readonly #span: Telemetry.Span;
  readonly #errorStatus: Telemetry.SpanStatusCode;

  private constructor({ trace, SpanStatusCode }: typeof Telemetry) {
    this.#span = trace.getTracer("sallyport", VERSION).startSpan("sallyport.request");
    this.#errorStatus = SpanStatusCode.ERROR;
  }

  /** `null` if the host has no tracer provider, and then the API is not even loaded. */
  static start(): RequestSpan | null {
    if (!Reflect.get(globalThis, REGISTRY)?.trace) return null;
    return harmlessly(() => {
      api ??= createRequire(import.meta.url)("@opentelemetry/api") as typeof Telemetry;
      return new RequestSpan(api);
    });
  }

  decided(event: DecisionEvent): void {
    const attributes = attributesOf(event);
    harmlessly(() => this.#span.setAttributes(attributes).addEvent("sallyport.decision", attributes));
  }

  /** A refusal is an answer, and no error. */
  end(event?: OutcomeEvent): void {
    harmlessly(() => {
      if (event?.status === "failed" || event?.status === "uncertain")
        this.#span.setStatus({ code: this.#errorStatus, message: event.code });
      this.#span.setAttributes(event === undefined ? {} : attributesOf(event)).end();
    });
  }

  fail(error: unknown): void {
    const type = codeOf(error) ?? "_OTHER";
    harmlessly(() =>
      this.#span.setStatus({ code: this.#errorStatus }).setAttribute("error.type", type).end(),
    );
  }
}

/** The SDK calls the host's samplers and processors in line. A fault of theirs must not strand an admitted entry. */
function harmlessly<Value>(trace: () => Value): Value | null {
  try {
    return trace();
  } catch (error) {
    api?.diag.error("Sallyport could not trace a request.", error);
    return null;
  }
}

function attributesOf({ atMs, ...event }: DecisionEvent | OutcomeEvent): Telemetry.Attributes {
  const inSnakeCase = (name: string): string =>
    name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  const set = Object.entries(event).filter(([, value]) => value !== null);
  return Object.fromEntries(
    set.map(([name, value]) => [`sallyport.${inSnakeCase(name)}`, value]),
  ) as Telemetry.Attributes;
}
