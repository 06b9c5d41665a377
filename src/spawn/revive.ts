import type { Backend } from "./backend.js";
import { Bubblewrap } from "./bubblewrap/backend.js";

/** `spec` comes from the state folder or from the gate, and so is trusted. */
export function reviveBackend(spec: string): Backend {
  const { kind, ...settings } = JSON.parse(spec);
  if (kind === "bubblewrap") return new Bubblewrap(settings);
  throw new Error(`There is no backend of the kind ${kind}.`);
}
