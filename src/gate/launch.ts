import { Readable } from "node:stream";
import { codeOf, messageOf } from "../errors.js";
import { known } from "../machine/context.js";
import type { Notice, Outcome } from "../store/records.js";
import { pendingFields } from "./approval/ask.js";
import type { Cancellation } from "./cancellation.js";
import { redactDerived } from "./decision-record.js";
import type { Hearing } from "./hearing.js";
import { failure } from "./outcomes.js";
import type { Site } from "./site.js";
import { Supervisor } from "./supervise.js";
import type { Handle, RunResult } from "./types.js";

const NO_OUTPUT = { stdout: "", stderr: "", truncated: false } as const;

/** A handle without its `kill`. The streams are `null` unless they were asked for. */
export interface Started extends Pick<Handle, "id" | "stdin" | "result"> {
  readonly stdout: Readable | null;
  readonly stderr: Readable | null;
}

/** Acts on the machine's decision. Only an admitted request has an admission to hand to the backend. */
export function launch(site: Site, hearing: Hearing, cancellation: Cancellation, streamed: boolean): Started {
  const { flow, request, party } = hearing;
  if (flow.state !== "admitted") return notStarted(party.id, Promise.resolve(turnedAway(hearing)));

  const plan = known(flow.context, "plan");
  const place = { id: party.id, mode: plan.mode, backend: plan.backend };
  let supervisor: Supervisor;
  try {
    const { backend } = site.choice;
    if (backend === null) throw new Error("there is no backend");
    const start = (): ReturnType<typeof backend.launch> =>
      backend.launch(known(flow.context, "admission"), site.ledger.lease());
    supervisor = new Supervisor({ plan, backend, request, cancellation, streamed, launch: start });
  } catch (error) {
    const cause = `The command could not be started: ${messageOf(error)}.`;
    const remedy =
      codeOf(error) === "EMFILE"
        ? "Raise `ulimit -n`, or run fewer commands at once."
        : "Run `sallyport doctor`.";
    const outcome = failure("launch-failed", { cause, remedy });
    return notStarted(
      party.id,
      settle(site, hearing, outcome).then((settled) => ({ ...place, ...settled, ...NO_OUTPUT })),
    );
  }
  flow.send({ type: "LAUNCHED" });
  void recordRoot(site, party.id, supervisor);

  const { stdout, stderr } = supervisor;
  const result = supervisor.outcome.then(async (outcome) => ({
    ...place,
    ...(await settle(site, hearing, outcome)),
    stdout: stdout.capture.text(),
    stderr: stderr.capture.text(),
    truncated: stdout.capture.truncated || stderr.capture.truncated,
  }));
  const stdin = request.stdin === "handle" ? supervisor.launched.stdin : null;
  return { id: party.id, stdin, stdout: stdout.stream, stderr: stderr.stream, result };
}

export function emptyStream(): Readable {
  return Readable.from([], { objectMode: false });
}

function notStarted(id: string, result: Promise<RunResult>): Started {
  return { id, stdin: null, stdout: null, stderr: null, result };
}

function turnedAway({ flow: { context }, party: { id }, asked }: Hearing): RunResult {
  const nothing = { id, mode: known(context, "mode"), backend: null, ...NO_OUTPUT };
  const { executable } = known(context, "observation").evidence;
  if (context.refusal === null && "obstacle" in executable) {
    return { ...nothing, ...failure("program-not-found", executable.obstacle) };
  }
  return {
    ...nothing,
    status: "refused",
    exitCode: null,
    signal: null,
    notices: [],
    ...known(context, "refusal"),
    ...(context.refusal?.code === "approval-required"
      ? pendingFields(known(context, "approval"), asked)
      : {}),
  };
}

/** With it, recovery can end the entry even if the host and its warden are killed together. */
async function recordRoot({ store }: Site, id: string, { launched }: Supervisor): Promise<void> {
  const root = await launched.root;
  if (root !== null)
    await store.database.locked("NORMAL", () => store.entries.setRoot(id, root)).catch(() => {});
}

/** The command has run, so its caller gets the result even if the record must wait. */
async function settle(site: Site, { flow, party }: Hearing, outcome: Outcome): Promise<Outcome> {
  const recorded =
    outcome.message === undefined && outcome.notices.length === 0
      ? outcome
      : redactDerived(site, flow.context.request.invocation, outcome);
  try {
    await site.store.database.locked("NORMAL", () => site.ledger.settle(party, recorded));
    return outcome;
  } catch (error) {
    site.recovery.owe(party, recorded);
    const notice: Notice = {
      code: "outcome-unrecorded",
      message: "This outcome is not in the journal yet.",
      remedy: `${messageOf(error)} The write is tried again while the gate is open.`,
    };
    return { ...outcome, notices: [...outcome.notices, notice] };
  } finally {
    flow.send({ type: "SETTLED" });
    site.waitingRoom.wakeFirst(party.owner);
  }
}
