import type { Readable } from "node:stream";
import { checkSize } from "../gate/request.js";
import type { Handle, RunResult } from "../gate/types.js";
import { known } from "../machine/context.js";
import type { RequestFlow } from "../machine/drive.js";
import type { Notice } from "../machine/outcome.js";
import type { Backend, LaunchContext, Launched } from "../spawn/backend.js";
import { buildSandbox } from "../spawn/registry.js";
import { watchView } from "../view/watch.js";
import type { Cancellation } from "./cancellation.js";
import { carry, withoutCwdReport } from "./carried-cwd.js";
import { retireInPassing } from "./instances/retire.js";
import type { RequestKey } from "./ledger.js";
import { KILLED, launchFailure, ordered } from "./outcomes.js";
import { RefusedHosts } from "./refused-hosts.js";
import type { Runtime } from "./runtime.js";
import { type Captured, NO_OUTPUT, settle } from "./settle.js";
import { type Supervision, Supervisor } from "./supervise.js";

/** A handle without its `kill`. The streams are `null` unless they were asked for. */
export interface Started extends Pick<Handle, "id" | "stdin" | "result" | "resize"> {
  readonly stdout: Readable | null;
  readonly stderr: Readable | null;
}

/** An admitted request, as its gate or its keeper holds it. */
export interface AdmittedRequest extends Pick<Supervision, "request" | "streamed"> {
  readonly cancellation: Cancellation;
  readonly flow: RequestFlow;
  readonly party: RequestKey;
  /** Takes the output of a job. It has had all of it before the outcome is recorded. */
  readonly archive?: { write(chunk: Buffer): void; finish(captured: Captured): Notice[] };
}

/** Hands the admission to the backend, and sees the entry through to its record. */
export async function runEntry(
  runtime: Runtime,
  backend: Backend,
  admitted: AdmittedRequest,
): Promise<Started> {
  const { flow, party, request, archive } = admitted;
  const plan = known(flow.context, "plan");
  const refusedHosts = new RefusedHosts(runtime, party, plan.invocation);
  const endedIn: { cwd?: string } = {};
  let supervisor: Supervisor;
  try {
    const launch = async (): Promise<Launched> => {
      const context = {
        ...(await custodyOf(runtime, admitted)),
        onRefusedHost: refusedHosts.add.bind(refusedHosts),
      };
      const launched = await (await buildSandbox(backend, known(flow.context, "admission"), context)).start();
      if (!plan.invocation.reportsCwd) return launched;
      return {
        ...launched,
        stderr: withoutCwdReport(launched.stderr, (cwd) => Object.assign(endedIn, { cwd })),
      };
    };
    let lose: (notice: Notice) => void = () => {};
    const lost = new Promise<Notice>((resolve) => {
      lose = resolve;
    });
    const watch = watchView(plan.view, lose, plan.unprotected);
    const launched = await launch().catch((error) => {
      watch.finish("");
      throw error;
    });
    supervisor = new Supervisor({ ...admitted, plan, backend }, launched, watch.finish);
    admitted.cancellation.listen(() => supervisor.interrupt(KILLED));
    void lost.then((notice) =>
      supervisor.interrupt({ ...notice, status: "killed", code: "protection-lost" }, 0),
    );
  } catch (error) {
    return notStarted(await settle(runtime, admitted, launchFailure(error), NO_OUTPUT));
  }
  flow.send({ type: "LAUNCHED" });
  void recordRoot(runtime, party.id, supervisor);
  const { stdout, stderr, launched } = supervisor;
  if (archive)
    for (const source of [launched.stdout, launched.stderr])
      source.on("data", (chunk) => archive.write(chunk));
  const canBeOrdered = party.owner !== null || plan.background;
  const stopListening = canBeOrdered
    ? runtime.orders.listen(party.id, (order) => supervisor.interrupt(ordered(order)))
    : null;
  const tidied = plan.instance?.id === party.id ? retireInPassing(runtime).catch(() => {}) : null;

  const result = supervisor.outcome.then(async (outcome) => {
    stopListening?.();
    const truncated = stdout.capture.truncated || stderr.capture.truncated;
    const captured = { stdout: stdout.capture.text(), stderr: stderr.capture.text(), truncated };
    const notices = [...outcome.notices, ...(archive?.finish(captured) ?? [])];
    if (endedIn.cwd?.startsWith("/") && endedIn.cwd !== plan.cwd) void carry(runtime, party, endedIn.cwd);
    const settled = await settle(runtime, admitted, refusedHosts.explain({ ...outcome, notices }), captured);
    await tidied;
    return { ...settled, ...endedIn };
  });
  const stdin = request.stdin === "handle" ? launched.stdin : null;
  return {
    id: party.id,
    stdin,
    stdout: stdout.stream,
    stderr: stderr.stream,
    result,
    resize: (size) => launched.resize(checkSize(size)),
  };
}

export function notStarted(result: RunResult): Started {
  return {
    id: result.id,
    stdin: null,
    stdout: null,
    stderr: null,
    result: Promise.resolve(result),
    resize: () => {},
  };
}

/** An instance cannot be replaced while it has an entry, so the one that is stored is the one in the plan. */
async function custodyOf(
  { store, ledger }: Runtime,
  { flow, party }: AdmittedRequest,
): Promise<Omit<LaunchContext, "onRefusedHost">> {
  const { workspace, owner } = party;
  const isJoining = flow.context.mode === "occupied-container";
  return {
    lease: ledger.lease().descriptor,
    holder: isJoining
      ? await store.database.reading(() => ledger.instanceOf(party)?.kept?.holder ?? null)
      : null,
    recordHolder: (holder) =>
      store.database.locked("NORMAL", () => {
        const instance = ledger.instanceOf(party);
        if (owner === null || instance?.kept?.id !== party.id || instance.retiring)
          throw new Error("its owner was stopped");
        ledger.amendInstance({ workspace, owner }, { kept: { ...instance.kept, holder } });
      }),
  };
}

/** With it, recovery can end the entry even if the host and its warden are killed together. */
async function recordRoot({ store }: Runtime, id: string, { launched }: Supervisor): Promise<void> {
  const root = await launched.root;
  if (root !== null)
    await store.database.locked("NORMAL", () => store.entries.setRoot(id, root)).catch(() => {});
}
