import { SallyportError } from "../../errors.js";
import { Expectations } from "../../expect.js";
import { MAX_DURATION_MS } from "../../policy/duration.js";
import type { Approver } from "../../store/records.js";
import type { Store } from "../../store/store.js";
import type { GrantOptions } from "../types.js";

/** How long an answer for one request waits for that request to come again. */
const ONCE_LIFETIME_MS: number = 3_600_000;

export interface Answering {
  readonly id: string;
  /** `null`: whichever it belongs to. */
  readonly workspace: string | null;
  readonly via: Approver["via"];
}

export type Reply = "denied" | { readonly untilMs: number | null };

const expect: Expectations = new Expectations("invalid-options");

export function grantOf(options: GrantOptions): Reply {
  expect.fields(options, "grant", ["until"]);
  if (options.until === undefined) return { untilMs: null };
  const aheadMs = options.until instanceof Date ? options.until.getTime() - Date.now() : Number.NaN;
  if (aheadMs > 0 && aheadMs <= MAX_DURATION_MS) return { untilMs: options.until.getTime() };
  throw expect.error("until: expected a Date within the next 24 days.");
}

/** The first answer stands, except that a grant can be taken back. */
export async function answer(store: Store, { id, workspace, via }: Answering, reply: Reply): Promise<void> {
  expect.text(id, "id", 256);
  const { database, approvals, journal } = store;
  await database.locked("FULL", () => {
    const row = approvals.find(id);
    const isOpen = row?.state === "pending" || (row?.state === "granted" && reply === "denied");
    if (row === undefined || !isOpen || (workspace ?? row.workspace) !== row.workspace)
      throw noSuchApproval();

    const atMs = Date.now();
    const untilMs = reply === "denied" ? null : reply.untilMs;
    const given = {
      state: reply === "denied" ? reply : "granted",
      expiresAtMs: untilMs ?? atMs + ONCE_LIFETIME_MS,
    } as const;
    approvals.setAnswer({ ...row, ...given, once: untilMs === null ? 1 : 0 });
    const approver = { uid: process.geteuid?.() ?? -1, via };
    journal.append({ kind: "answer", ...row, atMs, ...given, once: untilMs === null, approver });
    approvals.sweep();
  });
}

export function noSuchApproval(): SallyportError {
  return new SallyportError(
    "not-found",
    "No pending approval has this id. It may have been answered, or expired.",
  );
}
