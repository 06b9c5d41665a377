import { codeOf } from "../errno.js";
import { messageOf } from "../errors.js";
import { expect } from "../expect.js";
import type { GateContext } from "../gate/context.js";
import { OpenGate } from "../gate/gate.js";
import type { CheckResult, Gate } from "../gate/types.js";
import { isWithin } from "../paths.js";
import { GLANCE, touches, trace } from "../view/trace.js";
import { listenerOf } from "./app.js";
import { Calls } from "./calls.js";
import { Launches } from "./launches.js";
import { type ListenOptions, listen } from "./listen.js";
import { Metrics } from "./metrics.js";
import { Tokens } from "./tokens.js";

const LAST_ANSWERS_MS: number = 1000;
/** With one of these, the gate refuses every command. */
const OBSTACLES: readonly CheckResult["code"][] = [
  "policy-untrusted",
  "policy-changed",
  "backend-unavailable",
];

export interface ServiceOptions extends ListenOptions {
  /** An absolute path. */
  readonly tokens: string;
  readonly isBehindProxy: boolean;
}

export interface Service {
  readonly url: string;
  readonly metrics: Metrics;
  /** Takes no more commands, and resolves once the running ones have been answered. */
  drain(): Promise<void>;
  /** Ends those that are left, sends their results, and closes the gate. */
  close(): Promise<void>;
}

export async function startService(gate: Gate, options: ServiceOptions): Promise<Service> {
  const { address, tls, isBehindProxy, log } = options;
  const context = OpenGate.contextOf(gate);
  const { store, workspace } = context;
  requireUnwritable(context, options.tokens);
  const tokens = new Tokens(options.tokens);
  if (tokens.list().length === 0)
    log("There is no token yet, so everyone is refused. See `sallyport token create`.");
  // A service that was killed left outcomes to record, and no request may come for a while.
  await context.recovery.run().catch((error: unknown) => log(messageOf(error)));
  const harmless = (): Promise<CheckResult> => gate.check({ argv: ["true"] });
  const { code, message, remedy } = await harmless();
  if (OBSTACLES.includes(code)) log(`Every command is refused for now. ${message} ${remedy}`);

  const metrics = new Metrics();
  const launches = new Launches(store, metrics, log);
  const obstacle = async (): Promise<string | null> => {
    if (launches.isDraining) return "shutting-down";
    return harmless().then(
      ({ code }) => (OBSTACLES.includes(code) ? code : null),
      (error: unknown) => codeOf(error) ?? "internal-error",
    );
  };
  const isLocalOnly = "host" in address && tls === null && !isBehindProxy;
  const app = { context, calls: new Calls(), launches, tokens, log, metrics, isLocalOnly, obstacle };
  const listening = await listen(options, listenerOf(app));
  metrics.gauge("connections", "Open connections.", listening.connections);
  metrics.gauge(
    "requests_in_progress",
    "Commands and file operations that are queued or running.",
    () => launches.count,
  );
  metrics.gauge("approvals_pending", "Approvals that wait for a person.", () =>
    store.database.reading(() => store.approvals.pendingIds(workspace).length),
  );
  return {
    url: listening.url,
    metrics,
    drain: () => launches.drain().then(() => launches.sent()),
    async close(): Promise<void> {
      const drained = launches.drain();
      // The database stays open until the last result is stored under its key.
      await context.calls.close();
      await drained;
      await listening.close(LAST_ANSWERS_MS);
      await gate.close();
    },
  };
}

/** This gate hides the folder. Another gate on the same workspace would not, and its commands could add a token. */
function requireUnwritable({ surveyor, policy, store, workspace }: GateContext, folder: string): void {
  const traced = trace(folder, GLANCE);
  const writable = [workspace, ...surveyor.writableRoots(policy.current().policy)];
  if (!isWithin(traced.real, store.folder) && touches(traced, writable))
    throw expect.error(
      `--tokens: commands can write to ${folder}, or on the way to it. Keep the tokens elsewhere.`,
    );
}
