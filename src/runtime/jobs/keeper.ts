import { mkdirSync } from "node:fs";
import { Readable } from "node:stream";
import { messageOf } from "../../errors.js";
import { RequestFlow } from "../../machine/drive.js";
import type { Notice } from "../../machine/outcome.js";
import { digestOf } from "../../policy/digest.js";
import type { Detachment } from "../../spawn/detach.js";
import { reviveBackend } from "../../spawn/registry.js";
import { openStore, type Store } from "../../store/store.js";
import { Cancellation } from "../cancellation.js";
import { type AdmittedRequest, runEntry } from "../entry.js";
import { closeRuntime, openRuntime } from "../runtime.js";
import type { Captured } from "../settle.js";
import { expireJobs, jobFolder, keepCaptured } from "./files.js";
import type { KeeperInput } from "./hand-over.js";
import { LogWriter } from "./log.js";
import { collect, discardInput } from "./mailbox.js";
import { requireJob } from "./results.js";
import { followSize } from "./terminal.js";

/** Takes an admitted entry over from its caller, launches it, and stays until its outcome is recorded. */
export async function keep(input: KeeperInput, onLaunched: () => void): Promise<void> {
  const { policy, request, events, maxOutputBytes } = input;
  const { id, workspace, owner } = request;
  const flow = new RequestFlow({ policy, request });
  for (const event of events) flow.send(event);
  if (flow.state !== "admitted") throw new Error(`its machine came to the state ${flow.state}`);
  // Sallyport may have been upgraded on disk since the caller loaded it.
  if (digestOf(flow.context.plan) !== input.planDigest) throw new Error("it came to another plan");

  const cancellation = new Cancellation(undefined);
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => cancellation.request());
  const store = await openStore(input.state);
  const runtime = openRuntime(store, input.secrets);
  const backend = reviveBackend(input.backend);
  const ended = new AbortController();
  try {
    const folder = jobFolder(store, id);
    // Either this or a recovery gets the entry, so a command whose caller died runs once or not at all.
    await store.database.locked("NORMAL", () => {
      if (!store.entries.transfer(id, input.lease, runtime.ledger.lease().name))
        throw new Error("it was given up");
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      expireJobs(store);
      if (input.detachment !== undefined) recordDetachment(store, id, input.detachment);
    });
    const data = input.stdin === null ? null : Buffer.from(input.stdin, "base64");
    const stdin =
      request.stdin === "stream"
        ? Readable.from(collect(store, id, ended.signal), { objectMode: false })
            // Once the job has ended, nothing else listens.
            .on("error", () => {})
        : data;
    const admitted = {
      flow,
      party: { id, workspace, owner },
      request: { stdin, maxOutputBytes },
      cancellation,
    };
    const { result, resize } = await runEntry(runtime, backend, {
      ...admitted,
      streamed: false,
      archive: archiveIn(folder),
    });
    onLaunched();
    await result.finally(request.pty && followSize(store, id, resize));
  } finally {
    ended.abort();
    discardInput(store, id);
    await closeRuntime(runtime, backend);
  }
}

function recordDetachment(store: Store, id: string, detachment: Detachment): void {
  const { workspace, owner, description } = requireJob(store, id, null);
  store.journal.append({ kind: "detachment", id, atMs: Date.now(), workspace, owner, detachment });
  store.jobs.describe(id, { ...description, detachment });
}

function archiveIn(folder: string): AdmittedRequest["archive"] {
  const log = new LogWriter(folder);
  const finish = (captured: Captured): Notice[] => {
    try {
      log.close();
      keepCaptured(folder, captured);
    } catch (error) {
      log.failure ??= error;
    }
    if (log.failure === null) return [];
    return [
      {
        code: "output-lost",
        message: "Some of the job's output could not be kept.",
        remedy: messageOf(log.failure),
      },
    ];
  };
  return { write: (chunk) => log.write(chunk), finish };
}
