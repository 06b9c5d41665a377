import { obstacleToEnforcing } from "../machine/capabilities.js";
import { type Pace, pacer } from "../pace.js";
import { bytesOf } from "../paths.js";
import { Routes } from "../runtime/routes.js";
import { openRuntime, type Runtime } from "../runtime/runtime.js";
import { candidatesFor } from "../spawn/registry.js";
import { Spares } from "../spawn/spares/spares.js";
import type { PolicyOrigin } from "../store/pins.js";
import { PolicyInForce } from "../store/policy-in-force.js";
import type { Store } from "../store/store.js";
import type { Setting } from "../view/survey.js";
import { Surveyor } from "../view/surveyor.js";
import { TrackedFolders } from "../workspace/rebuilt.js";
import { type AnalyseAhead, analyserAhead } from "./analyse-ahead.js";
import { Calls } from "./calls.js";
import { Events } from "./events.js";
import { RequestQueue } from "./queue.js";
import type { OnAsk } from "./types.js";

/** What all requests to one gate share. Nothing is shared between gates. */
export interface GateContext extends Runtime {
  readonly workspace: string;
  readonly uid: number;
  readonly hostEnv: Readonly<NodeJS.ProcessEnv>;
  readonly policy: PolicyInForce;
  readonly surveyor: Surveyor;
  readonly routes: Routes;
  readonly approver: { readonly onAsk: OnAsk; readonly timeoutMs: number } | null;
  /** How long a connection waits for an answer about its host, if the caller has said or has an approver. */
  readonly hostWaitMs: number | undefined;
  readonly cacheOwner: string | undefined;
  /** False for a fake backend, which changes no file. */
  readonly touchesFiles: boolean;
  readonly calls: Calls;
  readonly events: Events;
  readonly queue: RequestQueue;
  /** Two lines, so that admitted requests launch while later ones are still being observed. */
  readonly pace: Readonly<Record<"observe" | "launch", Pace>>;
  readonly analyseAhead: AnalyseAhead;
}

/** The adapters' own option of `openGate`. */
export const HOSTING: unique symbol = Symbol.for("sallyport.hosting");

/** What an agent's host program adds to a gate. Each is recorded with every decision. */
export interface Hosting extends Pick<Setting, "added" | "withheld"> {
  /** Every named owner uses this one's caches. */
  readonly cacheOwner?: string | undefined;
}

interface ContextOptions extends Pick<Setting, "workspace" | "workspaceName">, Hosting {
  readonly approver?: GateContext["approver"];
  readonly hostWaitMs?: number | undefined;
  readonly spares?: boolean;
}

/** `findBackends` is for the fake backend. No option of `openGate` leads to it. */
export async function openContext(
  store: Store,
  {
    workspace,
    workspaceName,
    approver = null,
    hostWaitMs,
    spares = false,
    added,
    withheld,
    cacheOwner,
  }: ContextOptions,
  origin: PolicyOrigin,
  findBackends: typeof candidatesFor = candidatesFor,
): Promise<GateContext> {
  const hostEnv = { ...process.env };
  const policy = new PolicyInForce(origin, store.folder);
  let runtime: Runtime | undefined;
  const surveyor = new Surveyor({
    workspace,
    workspaceName,
    added,
    withheld,
    state: store.folder,
    policySource: policy.sourcePath,
    policyFolders: origin.kind === "file" ? origin.folders : undefined,
    isTracked: (folder) => new TrackedFolders().has(bytesOf(folder)),
    layoutChanges: (roots) => runtime?.checkpoints.layoutChanges(roots) ?? null,
    hostEnv,
    recall: (key) => store.facts.recall(key),
  });
  const first = policy.current().policy;
  // The workspace counts even when this policy cannot write it: another gate's may.
  const writable = [workspace, ...surveyor.writableRoots(first)];
  const candidates = findBackends(first, { hostEnv, state: store.folder, writable });
  const routes = await Routes.open(store, first, candidates, ({ evidence }) => {
    if ("obstacle" in evidence) return evidence.obstacle;
    return obstacleToEnforcing({ policy: first, request: { target: "sandbox", pty: null } }, evidence.found);
  });
  // A file may be trusted anew while the gate is open, and no request may cause the test.
  if (first.entry.occupied || (policy.sourcePath !== null && first.broker === null)) {
    await routes.for(first, "sandbox").isolation.test({ afresh: false });
  }
  runtime = openRuntime(store);
  return {
    ...runtime,
    ...(findBackends !== candidatesFor && { upkeep: undefined }),
    spares: spares ? new Spares() : undefined,
    workspace,
    uid: process.geteuid?.() ?? -1,
    hostEnv,
    policy,
    surveyor,
    routes,
    approver,
    hostWaitMs: approver?.timeoutMs ?? hostWaitMs,
    cacheOwner,
    touchesFiles: findBackends === candidatesFor,
    calls: new Calls(),
    events: new Events(runtime, workspace),
    queue: new RequestQueue(),
    analyseAhead: analyserAhead(),
    pace: { observe: pacer(), launch: pacer() },
  };
}
