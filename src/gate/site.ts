import { delimiter } from "node:path";
import { findBubblewrap } from "../spawn/bubblewrap/backend.js";
import type { PolicyOrigin } from "../store/pins.js";
import type { Store } from "../store/store.js";
import { closeDesk, type Desk, openDesk } from "./desk.js";
import { PolicyInForce } from "./policy-in-force.js";
import { Routes } from "./routes.js";
import type { OnAsk } from "./types.js";
import type { Setting } from "./view/survey.js";
import { Surveyor } from "./view/surveyor.js";
import { WaitingRoom } from "./waiting-room.js";

/** What all requests to one gate share. Nothing is shared between gates. */
export interface Site extends Desk {
  readonly workspace: string;
  readonly uid: number;
  readonly hostEnv: Readonly<NodeJS.ProcessEnv>;
  readonly policy: PolicyInForce;
  readonly surveyor: Surveyor;
  readonly routes: Routes;
  readonly approver: { readonly onAsk: OnAsk; readonly timeoutMs: number } | null;
  readonly waitingRoom: WaitingRoom;
}

export interface SiteOptions extends Pick<Setting, "workspace" | "workspaceName"> {
  readonly approver?: Site["approver"];
}

export async function openSite(
  store: Store,
  { workspace, workspaceName, approver = null }: SiteOptions,
  origin: PolicyOrigin,
): Promise<Site> {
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
  const routes = await Routes.open(store, first, () => {
    // The workspace counts even when this policy cannot write it: another gate's may.
    const writable = [workspace, ...surveyor.writableRoots(first)];
    return findBubblewrap(hostEnv.PATH?.split(delimiter) ?? [], writable, store.folder);
  });
  // A file may be trusted anew while the gate is open, and no request may cause the test.
  if (first.entry.occupied || (policy.sourcePath !== null && first.broker === null)) {
    await routes.for(first, "sandbox").isolation.test({ afresh: false });
  }
  return {
    ...openDesk(store),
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

export function closeSite(site: Site): Promise<void> {
  return closeDesk(site, site.routes);
}
