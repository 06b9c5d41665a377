import type { BackendEvidence, Finding } from "../machine/inputs.js";
import { sha256 } from "../policy/digest.js";
import type { BrokerAddress, Policy, Target } from "../policy/types.js";
import type { Backend, Probe } from "../spawn/backend.js";
import { BrokerClient } from "../spawn/broker/client.js";
import { HostBackend } from "../spawn/host/backend.js";
import type { Store } from "../store/store.js";
import { Isolation } from "./isolation.js";
import { probe } from "./probes.js";

/** A backend, and what is known of it. It launches only what the machine admitted on that evidence. */
export interface Route {
  readonly backend: Backend | null;
  readonly evidence: Finding<BackendEvidence>;
  readonly isolation: Isolation;
}

const UNPROBED: Finding<never> = {
  obstacle: {
    cause: "This gate was opened for a broker, and has no sandbox of its own.",
    remedy: "Open it again.",
  },
};

/** Which backend serves a request. It follows from the policy and the target, never from a failure. */
export class Routes {
  readonly #store: Store;
  readonly #local: Route;
  readonly #host: Route;
  #brokered: { readonly address: BrokerAddress; readonly sandbox: Route; readonly host: Route } | null = null;

  private constructor(store: Store, local: Route, host: Route) {
    this.#store = store;
    this.#local = local;
    this.#host = host;
  }

  static async open(store: Store, policy: Policy, findLocal: () => Finding<Backend>): Promise<Routes> {
    const local = await probed(store, policy.broker === null ? findLocal() : UNPROBED, { afresh: false });
    const host = new HostBackend();
    return new Routes(store, local, routeOf(store, host, await host.probe()));
  }

  for({ broker }: Policy, target: Target): Route {
    if (broker === null) return target === "host" ? this.#host : this.#local;
    if (this.#brokered?.address !== broker) {
      // A broker serves only once it has probed itself, and is not asked before a request is admitted.
      const client = new BrokerClient(broker);
      const named = (name: BackendEvidence["name"]): Route =>
        routeOf(this.#store, client, { found: { name, version: "broker" } }, "broker-isolation");
      this.#brokered = { address: broker, sandbox: named("bubblewrap"), host: named("host") };
    }
    return this.#brokered[target];
  }

  async close(): Promise<void> {
    await this.#local.backend?.close();
  }
}

export async function probed(
  store: Store,
  candidate: Finding<Backend>,
  { afresh }: { readonly afresh: boolean },
): Promise<Route> {
  if ("obstacle" in candidate) return routeOf(store, null, candidate);
  const backend = candidate.found;
  const fingerprint = sha256(backend.fingerprint());
  const { finding } = await probe(store, { subject: "backend", fingerprint, afresh }, () => backend.probe());
  return routeOf(store, backend, finding);
}

function routeOf(
  store: Store,
  backend: Backend | null,
  finding: Finding<Probe>,
  subject: "isolation" | "broker-isolation" = "isolation",
): Route {
  const evidence =
    "found" in finding ? { found: { ...finding.found, lacks: backend?.lacks() ?? [] } } : finding;
  return {
    backend,
    evidence,
    isolation: new Isolation(store, "found" in evidence ? backend : null, subject),
  };
}
