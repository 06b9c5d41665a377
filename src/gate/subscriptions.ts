import { Expectations } from "../expect.js";
import { type JobWatch, watchJobEnds } from "../runtime/jobs/watcher.js";
import type { GateContext } from "./context.js";
import { Events, type GateEvents, jobEndedEvent } from "./events.js";

const expect: Expectations = new Expectations("invalid-options");

/** Adds and removes a gate's listeners, and watches for the ends of jobs only while one listens for them. */
export class Subscriptions {
  readonly events: Events = new Events();
  readonly #site: GateContext;
  #jobWatch: JobWatch | null = null;

  constructor(site: GateContext) {
    this.#site = site;
  }

  add<Name extends keyof GateEvents>(name: Name, listener: (event: GateEvents[Name]) => void): () => void {
    const { events } = this;
    expect.that(events.names().includes(name), "event", `one of ${events.names().join(", ")}`, name);
    expect.that(typeof listener === "function", "listener", "a function", listener);
    if (name === "job-ended") {
      this.#jobWatch ??= watchJobEnds(this.#site, this.#site.workspace, (job) =>
        events.emit("job-ended", () => jobEndedEvent(job)),
      );
    }
    const off = events.on(name, listener);
    return () => {
      off();
      if (events.count("job-ended") === 0) this.stopJobWatch();
    };
  }

  expectJobEnd(): void {
    this.#jobWatch?.expectEnd();
  }

  stopJobWatch(): void {
    this.#jobWatch?.stop();
    this.#jobWatch = null;
  }
}
