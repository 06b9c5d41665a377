import type { Readable } from "node:stream";
import { known } from "../machine/context.js";
import type { RequestFlow } from "../machine/drive.js";
import type { Backend, Custody } from "../spawn/backend.js";
import type { Notice } from "../store/records.js";
import { carry, withoutCwdReport } from "./carried-cwd.js";
import type { Desk } from "./desk.js";
import { retireInPassing } from "./instances/retire.js";
import type { Party } from "./ledger.js";
import { launchFailure, ordered } from "./outcomes.js";
import { RefusedHosts } from "./refused-hosts.js";
import { checkSize } from "./request.js";
import { type Captured, NO_OUTPUT, settle } from "./settle.js";
import { type Supervision, Supervisor } from "./supervise.js";
import type { Handle, RunResult } from "./types.js";

/** A handle without its `kill`. The streams are `null` unless they were asked for. */
export interface Started extends Pick<Handle, "id" | "stdin" | "result" | "resize"> {
  readonly stdout: Readable | null;
  readonly stderr: Readable | null;
}

/** An admitted request, as its gate or its keeper holds it. */
export interface AdmittedRequest extends Pick<Supervision, "request" | "cancellation" | "streamed"> {
  readonly flow: RequestFlow;
  readonly party: Party;
  /** Takes the output of a job. It has had all of it before the outcome is recorded. */
  readonly archive?: { write(chunk: Buffer): void; finish(captured: Captured): Notice[] };
}

/** Hands the admission to the backend, and sees the entry through to its record. */
export async function runEntry(desk: Desk, backend: Backend, admitted: AdmittedRequest): Promise<Started> {
  const { flow, party, request, archive } = admitted;
  const plan = known(flow.context, "plan");
  const refusedHosts = new RefusedHosts(desk, party, plan.invocation);
  const endedIn: { cwd?: string } = {};
  let supervisor: Supervisor;
  try {
    const launch = async (): ReturnType<Backend["launch"]> => {
      const custody = {
        ...(await custodyOf(desk, admitted)),
        onRefusedHost: refusedHosts.add.bind(refusedHosts),
      };
      const launched = await backend.launch(known(flow.context, "admission"), custody);
      if (!plan.invocation.reportsCwd) return launched;
      return {
        ...launched,
        stderr: withoutCwdReport(launched.stderr, (cwd) => Object.assign(endedIn, { cwd })),
      };
    };
    supervisor = await Supervisor.start({ ...admitted, plan, backend, launch });
  } catch (error) {
    return notStarted(await settle(desk, admitted, launchFailure(error), NO_OUTPUT));
  }
  flow.send({ type: "LAUNCHED" });
  void recordRoot(desk, party.id, supervisor);
  const { stdout, stderr, launched } = supervisor;
  if (archive)
    for (const source of [launched.stdout, launched.stderr])
      source.on("data", (chunk) => archive.write(chunk));
  const canBeOrdered = party.owner !== null || plan.background;
  const stopListening = canBeOrdered
    ? desk.orders.listen(party.id, (order) => supervisor.interrupt(ordered(order)))
    : null;
  const tidied = plan.instance?.id === party.id ? retireInPassing(desk).catch(() => {}) : null;

  const result = supervisor.outcome.then(async (outcome) => {
    stopListening?.();
    const truncated = stdout.capture.truncated || stderr.capture.truncated;
    const captured = { stdout: stdout.capture.text(), stderr: stderr.capture.text(), truncated };
    const notices = [...outcome.notices, ...(archive?.finish(captured) ?? [])];
    if (endedIn.cwd?.startsWith("/") && endedIn.cwd !== plan.cwd) void carry(desk, party, endedIn.cwd);
    const settled = await settle(desk, admitted, refusedHosts.explain({ ...outcome, notices }), captured);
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
  { store, ledger }: Desk,
  { flow, party }: AdmittedRequest,
): Promise<Omit<Custody, "onRefusedHost">> {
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
async function recordRoot({ store }: Desk, id: string, { launched }: Supervisor): Promise<void> {
  const root = await launched.root;
  if (root !== null)
    await store.database.locked("NORMAL", () => store.entries.setRoot(id, root)).catch(() => {});
}
