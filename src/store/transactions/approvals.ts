import { SallyportError } from "../../errors.js";
import { expect } from "../../expect.js";
import type { Approver } from "../records.js";
import type { Store } from "../store.js";

/** How long an answer for one request waits for that request to come again. */
const ONCE_LIFETIME_MS: number = 3_600_000;

export interface Answering {
  readonly id: string;
  /** `null`: whichever it belongs to. */
  readonly workspace: string | null;
  readonly via: Approver["via"];
}

/** `declined` is recorded as a denial, and not kept: its request will not come, so it would fall on the next like it. */
export type Reply = "denied" | "declined" | { readonly untilMs: number | null };

/** The first answer stands, except that a grant can be taken back. */
export function recordAnswer(
  { database, approvals, journal }: Store,
  { id, workspace, via }: Answering,
  reply: Reply,
): Promise<void> {
  expect.text(id, "id", 256);
  return database.locked("FULL", () => {
    const row = approvals.find(id);
    const isGrant = typeof reply === "object";
    const isOpen = row?.state === "pending" || (row?.state === "granted" && !isGrant);
    if (row === undefined || !isOpen || (workspace ?? row.workspace) !== row.workspace)
      throw noSuchApproval();

    const atMs = Date.now();
    const untilMs = isGrant ? reply.untilMs : null;
    const given = {
      state: isGrant ? "granted" : "denied",
      expiresAtMs: untilMs ?? atMs + ONCE_LIFETIME_MS,
    } as const;
    if (reply === "declined") approvals.remove(id);
    else approvals.setAnswer({ ...row, ...given, once: untilMs === null ? 1 : 0 });
    const approver = { uid: process.geteuid?.() ?? -1, via };
    journal.append({ kind: "answer", ...row, atMs, ...given, once: untilMs === null, approver });
  });
}

export function noSuchApproval(): SallyportError {
  return new SallyportError(
    "not-found",
    "No pending approval has this id. It may have been answered, or expired.",
  );
}
