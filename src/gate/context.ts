import { isAbsolute } from "node:path";
import { obstacleToEnforcing } from "../machine/capabilities.js";
import { Routes } from "../runtime/routes.js";
import { closeRuntime, openRuntime, type Runtime } from "../runtime/runtime.js";
import { candidatesFor } from "../spawn/registry.js";
import type { PolicyOrigin } from "../store/pins.js";
import { PolicyInForce } from "../store/policy-in-force.js";
import type { Store } from "../store/store.js";
import { PACKAGE_FOLDER } from "../version.js";
import { stateFolders } from "../view/hide.js";
import type { Setting } from "../view/survey.js";
import { Surveyor } from "../view/surveyor.js";
import type { OnAsk } from "./types.js";
import { WaitingRoom } from "./waiting-room.js";

/** What all requests to one gate share. Nothing is shared between gates. */
export interface GateContext extends Runtime {
  readonly workspace: string;
  readonly uid: number;
  readonly hostEnv: Readonly<NodeJS.ProcessEnv>;
  readonly policy: PolicyInForce;
  readonly surveyor: Surveyor;
  readonly routes: Routes;
  readonly approver: { readonly onAsk: OnAsk; readonly timeoutMs: number } | null;
  readonly waitingRoom: WaitingRoom;
}

export interface ContextOptions extends Pick<Setting, "workspace" | "workspaceName"> {
  readonly approver?: GateContext["approver"];
}

export async function openContext(
  store: Store,
  { workspace, workspaceName, approver = null }: ContextOptions,
  origin: PolicyOrigin,
): Promise<GateContext> {
  const hostEnv = { ...process.env };
  const policy = new PolicyInForce(origin, store.folder);
  const surveyor = new Surveyor({
    workspace,
    workspaceName,
    state: store.folder,
    policySource: policy.sourcePath,
    hostEnv,
    recall: (key) => store.facts.recall(key),
  });
  const first = policy.current().policy;
  // The workspace counts even when this policy cannot write it: another gate's may.
  const writable = [workspace, ...surveyor.writableRoots(first)];
  const kept = [
    ...stateFolders(store.folder),
    ...[PACKAGE_FOLDER, process.execPath].concat(policy.sourcePath ?? []),
    ...first.sandbox.hide.filter(isAbsolute),
  ];
  const candidates = candidatesFor(first, { hostEnv, state: store.folder, writable, kept });
  const routes = await Routes.open(store, first, candidates, ({ backend, evidence }) => {
    if ("obstacle" in evidence) return evidence.obstacle;
    if (evidence.found.lacks.length === 0) return null;
    const { view } = surveyor.survey(first, backend?.helpers ?? [], evidence);
    const request = { target: "sandbox", pty: null } as const;
    return obstacleToEnforcing(
      { policy: first, request },
      evidence.found,
      "found" in view ? view.found : null,
    );
  });
  // A file may be trusted anew while the gate is open, and no request may cause the test.
  if (first.entry.occupied || (policy.sourcePath !== null && first.broker === null)) {
    await routes.for(first, "sandbox").isolation.test({ afresh: false });
  }
  return {
    ...openRuntime(store),
    workspace,
    uid: process.geteuid?.() ?? -1,
    hostEnv,
    policy,
    surveyor,
    routes,
    approver,
    waitingRoom: new WaitingRoom(),
  };
}

export function closeContext(site: GateContext): Promise<void> {
  return closeRuntime(site, site.routes);
}
