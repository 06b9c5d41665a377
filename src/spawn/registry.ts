import { delimiter } from "node:path";
import type { Admission } from "../machine/admission.js";
import type { Finding } from "../machine/inputs.js";
import type { BackendName, Policy } from "../policy/types.js";
import type { Backend, InstanceFolders, LaunchContext, Sandbox } from "./backend.js";
import { findBubblewrap } from "./bubblewrap/backend.js";
import { findContainer } from "./container/find.js";
import { findLandlock } from "./landlock/backend.js";
import { reviveBackend } from "./revive.js";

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

export { removeLeftovers } from "./container/leftovers.js";
export { reviveBackend };

export async function buildSandbox(
  backend: Backend,
  admission: Admission,
  context: LaunchContext,
): Promise<Sandbox> {
  return { start: () => backend.launch(admission, context), discard: async () => {} };
}

export function instanceFolders(backend: Backend, instanceId: string): InstanceFolders | null {
  return backend.foldersOf(instanceId);
}

export function proveHolder(spec: string, holder: string): number | null {
  return reviveBackend(spec).prove(holder);
}

export async function releaseInstance(
  spec: string,
  instanceId: string,
  holder: string | null,
): Promise<void> {
  const backend = reviveBackend(spec);
  await backend.release(instanceId, holder).finally(() => backend.close());
}
