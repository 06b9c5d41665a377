import { normalise } from "./normalise.js";
import type { Policy } from "./types.js";

/** In force when there is no policy at all. Occupied entry is on, since agents make parallel calls. */
export const BUILT_IN_POLICY: Policy = normalise({ default: "allow", entry: { occupied: true } });

/** Stands in for a policy file that nobody has trusted. */
export const DENY_ALL_POLICY: Policy = normalise({ default: "deny", sandbox: { write: [] } });
