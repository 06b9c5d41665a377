import type { Audit, Fault, ProgressOptions, Recovered } from "../types.js";

export interface ShipOptions extends ProgressOptions {
  /** Default: the user's XDG state folder. */
  readonly state?: string | undefined;
  /** A `postgres://` URL. */
  readonly to: string;
  /** A readable name for the gate. The first one stays. */
  readonly gate?: string | undefined;
  /** Go on as a new gate, as a copied or restored folder must. */
  readonly anew?: boolean | undefined;
}

export interface Shipment {
  readonly gate: string;
  readonly gateId: string;
  /** The records that this call added. */
  readonly shipped: number;
  /** The number of the gate's last record in the database. */
  readonly through: number;
  readonly notices: readonly string[];
}

export interface FleetOptions {
  /** A `postgres://` URL. */
  readonly from: string;
  /** Only the gates with this name, or whose id begins with these eight or more characters. */
  readonly gate?: string | undefined;
  /** With this, a record that cannot be read is left out and named here, perhaps more than once. Without it, the call fails. */
  readonly onUnreadable?: ((record: Unreadable) => void) | undefined;
}

export interface Unreadable {
  readonly gate: string;
  readonly gateId: string;
  readonly seq: number;
}

export interface FleetRoles {
  readonly writer: string;
  readonly reader: string;
}

export interface GateVerification {
  readonly gate: string;
  readonly gateId: string;
  /** The database login that it belongs to. */
  readonly login: string;
  readonly ok: boolean;
  readonly records: number;
  readonly head: string;
  /** The number of the last record before those that it shipped, or 0. */
  readonly beginsAfter: number;
  /** By the database's clock. */
  readonly lastShippedAtMs: number;
  readonly recoveries: readonly Recovered[];
}

export interface FleetVerification {
  readonly ok: boolean;
  readonly records: number;
  /** The first hundred. */
  readonly faults: readonly Fault[];
  readonly gates: readonly GateVerification[];
}

/** Reads a fleet's database, one gate after another. Records and findings name their `gate`. */
export interface FleetAudit extends Omit<Audit, "verify" | "suggest"> {
  /** Some gate's chain must hold `head`. */
  verify(options?: ProgressOptions & { readonly head?: string | undefined }): Promise<FleetVerification>;
}
