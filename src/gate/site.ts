import { delimiter } from "node:path";
import { findBubblewrap } from "../spawn/bubblewrap/backend.js";
import type { PolicyOrigin } from "../store/pins.js";
import type { Store } from "../store/store.js";
import { type BackendChoice, chooseBackend } from "./backend-choice.js";
import { closeDesk, type Desk, openDesk } from "./desk.js";
import { Isolation } from "./isolation.js";
import { PolicyInForce } from "./policy-in-force.js";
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
  readonly choice: BackendChoice;
  readonly approver: { readonly onAsk: OnAsk; readonly timeoutMs: number } | null;
  readonly isolation: Isolation;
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
  // The workspace counts even when this policy cannot write it: another gate's may.
  const writable = [workspace, ...surveyor.writableRoots(policy.current().policy)];
  const candidate = findBubblewrap(hostEnv.PATH?.split(delimiter) ?? [], writable, store.folder);
  const choice = await chooseBackend(store, candidate, { afresh: false });
  const isolation = new Isolation(store, choice);
  // A file may be trusted anew while the gate is open, and no request may cause the test.
  if (policy.current().policy.entry.occupied || policy.sourcePath !== null)
    await isolation.test({ afresh: false });
  return {
    ...openDesk(store),
    workspace,
    uid: process.geteuid?.() ?? -1,
    hostEnv,
    policy,
    surveyor,
    choice,
    isolation,
    approver,
    waitingRoom: new WaitingRoom(),
  };
}

export function closeSite(site: Site): Promise<void> {
  return closeDesk(site, site.choice.backend);
}
