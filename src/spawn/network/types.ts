import type { Traffic } from "../../machine/outcome.js";

export type { Traffic };

/** The gate's variables that name a file of more authorities. */
export const TRUST_VARIABLES: readonly string[] = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"];

export interface HostRefusal {
  readonly destination: string;
  readonly reason: "unlisted" | "private-address" | "denied" | "read-only" | "service";
}

/** A request that was not sent, or was turned down, over a credential or over TLS. */
export interface NetworkFault {
  readonly code: "credential-missing" | "credential-refused" | "credential-rejected" | "tls-failed";
  readonly destination: string;
  readonly credential?: string | undefined;
  /** It holds no secret, and is safe to show the agent. */
  readonly cause: string;
}

/** A value that is the password of one user, whose name then goes into Basic authentication too. */
export interface Login {
  readonly username: string;
  readonly value: string;
}

/** What an entry's proxy tells and asks the process that supervises the entry. A destination is `host:port`. */
export interface NetworkContext {
  /** Hears of each destination that the proxy refuses, once. */
  onRefused(refusal: HostRefusal): void;
  /** Hears what has been added since the last report. */
  onTraffic(traffic: Traffic): void;
  onFault(fault: NetworkFault): void;
  /** Whether the entry may reach an unlisted host. It may wait for a person. */
  mayReach(destination: string): Promise<boolean>;
  /** A credential's real value. A rejection's message is safe to show the agent. */
  valueFor(credential: string, destination: string): Promise<string | Login>;
  /** The certificates, as PEM, that the gate's variables add to those by which servers are verified. */
  authorities(): Promise<string>;
}
