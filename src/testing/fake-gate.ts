import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { expect } from "../expect.js";
import { type GateContext, openContext } from "../gate/context.js";
import { OpenGate } from "../gate/gate.js";
import type { Gate } from "../gate/types.js";
import type { GateOptions } from "../index.js";
import { pinPolicy } from "../operator/pin.js";
import { probed, type Route } from "../runtime/routes.js";
import type { Backend } from "../spawn/backend.js";
import { openStore, type Store } from "../store/store.js";

/** There is no `state`: a journal must not mix real runs with feigned ones. */
export type FakeGateOptions = Pick<GateOptions, "policy" | "workspace" | "onAsk">;

const ASK_TIMEOUT_MS: number = 5 * 60_000;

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

async function contextOn(
  backend: Backend,
  store: Store,
  { policy, workspace: named = ".", onAsk }: FakeGateOptions,
): Promise<GateContext> {
  const workspaceName = resolve(named);
  const workspace = realpathSync.native(workspaceName);
  const approver = onAsk ? { onAsk, timeoutMs: ASK_TIMEOUT_MS } : null;
  const origin = await pinPolicy({ policy, workspace, state: store.folder });
  const context = await openContext(store, { workspace, workspaceName, approver }, origin, () => []);
  const sandbox = await probed(store, { found: backend }, { afresh: false });
  const host: Route = { ...sandbox, evidence: { found: { name: "host", version: "fake", lacks: [] } } };
  context.routes.for = (_policy, target): Route => (target === "host" ? host : sandbox);
  return context;
}
