import type { Outcome } from "../machine/outcome.js";
import type { Invocation } from "../policy/types.js";
import type { HostRefusal } from "../spawn/backend.js";
import type { RequestKey } from "../store/entries.js";
import { recordRefusedHost } from "../store/transactions/requests.js";
import { redactDerived } from "./redaction.js";
import type { Runtime } from "./runtime.js";

const MAX_NAMED: number = 8;

/** What one entry was refused by its proxy. Each is recorded at once, since a job may run for days. */
export class RefusedHosts {
  readonly #runtime: Runtime;
  readonly #key: RequestKey;
  readonly #invocation: Invocation;
  readonly #refusals: HostRefusal[] = [];

  constructor(runtime: Runtime, key: RequestKey, invocation: Invocation) {
    this.#runtime = runtime;
    this.#key = key;
    this.#invocation = invocation;
  }

  add(refusal: HostRefusal): void {
    this.#refusals.push(refusal);
    const record = {
      kind: "network",
      ...this.#key,
      atMs: Date.now(),
      ...redactDerived(this.#runtime, this.#invocation, refusal),
    } as const;
    // If this fails, the outcome still names the host.
    recordRefusedHost(this.#runtime.store, record).catch(() => {});
  }

  explain(outcome: Outcome): Outcome {
    if (this.#refusals.length === 0) return outcome;
    const refusedHosts = this.#refusals.map(({ destination }) => destination);
    const more = refusedHosts.length > MAX_NAMED ? ", and more" : "";
    const hasPrivate = this.#refusals.some(({ reason }) => reason === "private-address");
    const notice = {
      code: "network-refused",
      message: `The policy does not allow connections to ${refusedHosts.slice(0, MAX_NAMED).join(", ")}${more}.`,
      remedy: `List what is needed in \`sandbox.network\`.${hasPrivate ? " For a name that leads to a private address, list that address too." : ""}`,
    };
    return { ...outcome, refusedHosts, notices: [...outcome.notices, notice] };
  }
}
