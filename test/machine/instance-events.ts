import { instanceAfter } from "../../src/machine/instance-chart.js";

export const KEPT = { id: "instance-1", idleTimeoutMs: 100, backend: "bubblewrap", holder: null };
export const MADE = { policyDigest: "this", uid: 1000, kept: null, usedAtMs: 1000 };
export const ADMIT_SINGLE = { type: "ADMITTED", made: MADE };
export const ADMIT_KEPT = { type: "ADMITTED", made: { ...MADE, kept: KEPT } };
export const HOLDER_STARTED = { type: "HOLDER_STARTED", holder: "holder-1" };
export const ENTRY_ENDED = { type: "ENTRY_ENDED", nowMs: 1050 };
export const DRAIN = { type: "DRAIN", lease: "lease-1" };
export const RETIRED = { type: "RETIRED" };
export const RETIRE = { type: "RETIRE", reason: "stopped" };
export const WAYS_TO = { single: [ADMIT_SINGLE], starting: [ADMIT_KEPT], live: [ADMIT_KEPT, HOLDER_STARTED] };

/** By default, nothing is amiss. */
export const observed = (parts) => ({
  type: "OBSERVED",
  nowMs: 1000,
  entries: 0,
  isHolderAlive: true,
  policyDigest: "this",
  ...parts,
});
export const instanceFrom = (...events) => events.reduce(instanceAfter, null);
