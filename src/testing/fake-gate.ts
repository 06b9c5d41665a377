import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Expectations } from "../expect.js";
import type { GateContext } from "../gate/context.js";
import { OpenGate } from "../gate/gate.js";
import type { Gate } from "../gate/types.js";
import { WaitingRoom } from "../gate/waiting-room.js";
import type { GateOptions } from "../index.js";
import { pinPolicy } from "../operator/pin.js";
import { probed, type Route, Routes } from "../runtime/routes.js";
import { openRuntime } from "../runtime/runtime.js";
import type { Backend } from "../spawn/backend.js";
import { PolicyInForce } from "../store/policy-in-force.js";
import { openStore, type Store } from "../store/store.js";
import { Surveyor } from "../view/surveyor.js";

/** There is no `state`: a journal must not mix real runs with feigned ones. */
export type FakeGateOptions = Pick<GateOptions, "policy" | "workspace" | "onAsk">;

const ASK_TIMEOUT_MS: number = 5 * 60_000;
const expect: Expectations = new Expectations("invalid-options");

export async function openFakeGate(backend: Backend, options: FakeGateOptions): Promise<Gate> {
  expect.fields(options, "options", ["policy", "workspace", "onAsk"]);
  const state = mkdtempSync(join(tmpdir(), "sallyport-fake-"));
  const remove = (): void => rmSync(state, { recursive: true, force: true });
  let store: Store | undefined;
  try {
    store = await openStore(state);
    const gate = new OpenGate(await contextOn(backend, store, options));
    const close = gate.close.bind(gate);
    return Object.assign(gate, { close: () => close().finally(remove) });
  } catch (error) {
    await store?.database.close();
    remove();
    throw error;
  }
}

/** Put together here, so that the gate itself has no option that swaps its backend. */
async function contextOn(backend: Backend, store: Store, options: FakeGateOptions): Promise<GateContext> {
  const workspaceName = resolve(options.workspace ?? ".");
  const workspace = realpathSync.native(workspaceName);
  const state = store.folder;
  const policy = new PolicyInForce(await pinPolicy({ policy: options.policy, workspace, state }), state);
  const hostEnv = { ...process.env };
  const sandbox = await probed(store, { found: backend }, { afresh: false });
  const host: Route = { ...sandbox, evidence: { found: { name: "host", version: "fake", lacks: [] } } };
  const routes = await Routes.open(store, policy.current().policy, [
    { name: "bubblewrap", find: () => ({ found: backend }) },
  ]);
  routes.for = (_policy, target): Route => (target === "host" ? host : sandbox);
  const recall = store.facts.recall.bind(store.facts);
  return {
    ...openRuntime(store),
    ...{ workspace, hostEnv, policy, routes },
    uid: process.geteuid?.() ?? -1,
    surveyor: new Surveyor({
      workspace,
      workspaceName,
      state,
      policySource: policy.sourcePath,
      hostEnv,
      recall,
    }),
    approver: options.onAsk ? { onAsk: options.onAsk, timeoutMs: ASK_TIMEOUT_MS } : null,
    waitingRoom: new WaitingRoom(),
  };
}
