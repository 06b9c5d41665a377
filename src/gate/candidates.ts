import { delimiter } from "node:path";
import type { Finding } from "../machine/inputs.js";
import type { BackendName, Policy } from "../policy/types.js";
import type { Backend } from "../spawn/backend.js";
import { findBubblewrap } from "../spawn/bubblewrap/backend.js";
import { findContainer } from "../spawn/container/find.js";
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

const NO_IMAGE: Finding<never> = {
  obstacle: { cause: "The container backend has no image.", remedy: "Name one in `container.image`." },
};

/** The backends that the policy lets serve, strongest first. */
export function candidatesFor(
  { sandbox, container }: Policy,
  { hostEnv, state, writable, kept }: Host,
): Candidate[] {
  const path = hostEnv.PATH?.split(delimiter) ?? [];
  const all: Candidate[] = [
    { name: "bubblewrap", find: () => findBubblewrap(path, writable, state) },
    {
      name: "container",
      find: () => (container ? findContainer(container, hostEnv, writable, state) : NO_IMAGE),
    },
    { name: "landlock", find: () => findLandlock(state, kept) },
  ];
  const wanted = container?.maps ? "container" : sandbox.backend;
  return all.filter(({ name }) => (wanted === "auto" ? name !== "container" || container : name === wanted));
}
