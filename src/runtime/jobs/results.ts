import { SallyportError } from "../../errors.js";
import { Expectations } from "../../expect.js";
import type { RunResult } from "../../gate/types.js";
import type { JobRow } from "../../store/jobs.js";
import type { Store } from "../../store/store.js";
import { NO_OUTPUT } from "../settle.js";
import { jobFolder, readCaptured } from "./files.js";
import type { Job } from "./types.js";

const expect: Expectations = new Expectations("invalid-options");

/** `workspace` null: whichever it belongs to. */
export function findJob(store: Store, id: string, workspace: string | null): Promise<JobRow> {
  return store.database.reading(() => requireJob(store, id, workspace));
}

/** Call it inside a transaction. */
export function requireJob(store: Store, id: string, workspace: string | null): JobRow {
  expect.text(id, "id", 256);
  const job = store.jobs.find(id);
  if (job !== null && (workspace ?? job.workspace) === job.workspace) return job;
  throw new SallyportError("not-found", "No job has this id. One that ended long ago may have expired.");
}

export function summaryOf({ id, owner, workspace, description, stdin, outcome, endedAtMs }: JobRow): Job {
  const { invocation, startedAtMs, waived } = description;
  const { status = "running", exitCode = null } = outcome ?? {};
  return {
    id,
    owner,
    workspace,
    ...invocation,
    ...(waived && { waived }),
    status,
    exitCode,
    stdin: stdin === 1,
    startedAtMs,
    endedAtMs,
  };
}

export function resultOfJob(
  store: Store,
  { id, description: { mode, backend, waived, detachment }, outcome }: JobRow,
): RunResult {
  if (outcome !== null)
    return {
      id,
      mode,
      backend,
      ...(detachment && { detachment }),
      ...outcome,
      ...readCaptured(jobFolder(store, id)),
    };
  return {
    id,
    mode,
    backend,
    ...(detachment && { detachment }),
    ...(waived && { waived }),
    status: "running",
    exitCode: null,
    signal: null,
    notices: [],
    ...NO_OUTPUT,
  };
}
