import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";

const SECONDS: readonly number[] = [0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600, 3600];

/** Anyone may read these, so no label has a value that a request chose. */
export class Metrics {
  readonly #registry: Registry = new Registry();
  readonly #responses: Counter;
  readonly #results: Counter;
  readonly #durations: Histogram;
  readonly type: string = this.#registry.contentType;

  constructor() {
    const registers = [this.#registry];
    const counter = (name: string, help: string, ...labelNames: string[]): Counter =>
      new Counter({ name: `sallyport_${name}_total`, help, labelNames, registers });
    collectDefaultMetrics({ register: this.#registry, eventLoopMonitoringPrecision: 100 });
    this.#responses = counter("http_responses", "Answers, by route and HTTP status.", "route", "status");
    this.#results = counter("results", "Commands and file operations, by status and code.", "status", "code");
    this.#durations = new Histogram({
      name: "sallyport_request_duration_seconds",
      help: "From a command or a file operation to its result.",
      buckets: [...SECONDS],
      registers,
    });
  }

  observe(
    { status, code = "" }: { readonly status: string; readonly code?: string },
    durationMs: number,
  ): void {
    this.#results.inc({ status, code });
    this.#durations.observe(durationMs / 1000);
  }

  count(route: string, status: number): void {
    this.#responses.inc({ route, status });
  }

  /** A value that cannot be read now is NaN. */
  gauge(name: string, help: string, read: () => number | Promise<number>): void {
    const gauge: Gauge = new Gauge({
      name: `sallyport_${name}`,
      help,
      registers: [this.#registry],
      collect: async () => gauge.set(await (async () => read())().catch(() => Number.NaN)),
    });
  }

  text(): Promise<string> {
    return this.#registry.metrics();
  }
}
