import { delimiter } from "node:path";
import type { Finding } from "../machine/inputs.js";
import type { BackendName, Policy } from "../policy/types.js";
import type { Backend } from "../spawn/backend.js";
import { findBubblewrap } from "../spawn/bubblewrap/backend.js";
import { findLandlock } from "../spawn/landlock/backend.js";

export interface Candidate {
  readonly name: BackendName;
  find(): Finding<Backend>;
}

interface Host {
  readonly hostEnv: Readonly<NodeJS.ProcessEnv>;
  readonly state: string;
  /** No helper is taken from these. */
  readonly writable: readonly string[];
  /** No command may write these. */
  readonly kept: readonly string[];
}

/** The backends that the policy lets serve, strongest first. */
export function candidatesFor({ sandbox }: Policy, { hostEnv, state, writable, kept }: Host): Candidate[] {
  const path = hostEnv.PATH?.split(delimiter) ?? [];
  const all: Candidate[] = [
    { name: "bubblewrap", find: () => findBubblewrap(path, writable, state) },
    { name: "landlock", find: () => findLandlock(state, kept) },
  ];
  return all.filter(({ name }) => sandbox.backend === "auto" || sandbox.backend === name);
}
