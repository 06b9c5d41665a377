import { delimiter } from "node:path";
import { findBubblewrap } from "../spawn/bubblewrap/backend.js";
import type { PolicyOrigin } from "../store/pins.js";
import { isSecretName } from "../store/redact.js";
import type { Store } from "../store/store.js";
import { type BackendChoice, chooseBackend } from "./backend-choice.js";
import { Ledger } from "./ledger.js";
import { PolicyInForce } from "./policy-in-force.js";
import { Recovery } from "./recovery.js";
import type { OnAsk } from "./types.js";
import type { Setting } from "./view/survey.js";
import { Surveyor } from "./view/surveyor.js";
import { WaitingRoom } from "./waiting-room.js";

/** What all requests to one gate share. Nothing is shared between gates. */
export interface Site {
  readonly workspace: string;
  readonly uid: number;
  readonly hostEnv: Readonly<NodeJS.ProcessEnv>;
  readonly store: Store;
  readonly policy: PolicyInForce;
  readonly surveyor: Surveyor;
  readonly choice: BackendChoice;
  readonly approver: { readonly onAsk: OnAsk; readonly timeoutMs: number } | null;
  readonly ledger: Ledger;
  readonly recovery: Recovery;
  readonly waitingRoom: WaitingRoom;
  /** The host's own credentials, which are redacted wherever a command spells them out. */
  readonly secrets: readonly string[];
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
  const candidate = findBubblewrap(hostEnv.PATH?.split(delimiter) ?? [], writable);
  const ledger = new Ledger(store);
  return {
    workspace,
    uid: process.geteuid?.() ?? -1,
    hostEnv,
    store,
    policy,
    surveyor,
    choice: await chooseBackend(store, candidate, { afresh: false }),
    approver,
    ledger,
    recovery: new Recovery(store, ledger),
    waitingRoom: new WaitingRoom(),
    secrets: Object.entries(hostEnv).flatMap(([name, value]) => (value && isSecretName(name) ? [value] : [])),
  };
}

export async function closeSite({ recovery, choice, ledger, store }: Site): Promise<void> {
  await recovery.close();
  await choice.backend?.close();
  await store.database.close();
  ledger.close();
}
