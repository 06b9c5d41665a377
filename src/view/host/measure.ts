import { existsSync } from "node:fs";
import type { Finding, GuardedPath, HostEvidence } from "../../machine/inputs.js";
import type { HostInput } from "../../machine/qualify-host.js";
import { isWithin } from "../../paths.js";
import { isPrivate } from "../../store/folder.js";
import type { Store } from "../../store/store.js";
import { obstacle } from "../obstructed.js";
import { GLANCE, trace } from "../trace.js";
import { byModes } from "./modes.js";
import { ownCode } from "./own-code.js";
import { firstExposed } from "./reach.js";

const UNMEASURED: Finding<never> = obstacle(
  "Nothing was measured.",
  "Only a host request under a broker needs it.",
);

/** Whether the broker's UID could write what governs its commands. Nothing is cached: a mode can change at any time. */
export function measureHost(
  {
    store,
    workspace,
    policy: { sourcePath },
  }: { store: Store; workspace: string; policy: { sourcePath: string | null } },
  { policy, request }: HostInput,
): Finding<HostEvidence> {
  if (request.target !== "host" || policy.broker === null) return UNMEASURED;
  const { uid } = policy.broker;
  // Whoever can swap a link on the way to the state chooses the next gate's pins and owners.
  const operators = new Set([store.folder, store.folderName, sourcePath ?? store.folder]);
  if (policy.baseline) operators.add(policy.baseline.path);
  const guarded: GuardedPath[] = [...[...operators].map((path) => ({ path, deep: false })), ...ownCode()];

  const inside = guarded.find(({ path }) => isWithin(trace(path, GLANCE).real, workspace));
  if (inside !== undefined) {
    return obstacle(
      `${inside.path} lies in the workspace.`,
      "Keep the policy, the state and Sallyport outside it.",
    );
  }
  const exposed = firstExposed(guarded, byModes(uid));
  if (exposed !== null) {
    return obstacle(
      `UID ${uid} may be able to write ${exposed}.`,
      "It must own neither the policy, the state, Sallyport's code nor a folder above them, and get no write access through a group, an ACL or everyone.",
    );
  }
  // The files in there were not examined, which is sound only while nobody else can enter.
  if (!existsSync(store.folder) || !isPrivate(store.folder))
    return obstacle(`${store.folder} is no longer private.`, "Give it mode 0700.");
  return { found: { uid, guarded } };
}
