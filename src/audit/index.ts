import { codeOf } from "../errno.js";
import { expect } from "../expect.js";
import { Archive } from "./archive.js";
import { readingCalls } from "./calls.js";
import { log } from "./log.js";
import { checkDate, checkHead, checkOptions, loadPolicy, stateFolder } from "./options.js";
import { prune } from "./prune.js";
import { recover } from "./recovery/recover.js";
import { verifyAnyhow } from "./recovery/verify-damaged.js";
import { suggest } from "./suggest.js";
import type { Audit, ProgressOptions, Pruning, Recovery, Suggestions, Verification } from "./types.js";

export { acknowledgeFaults, setUpFleet, shipJournal, stopShipping } from "./fleet/operate.js";
export { openFleet } from "./fleet/read.js";
export type { FleetAudit, FleetOptions, FleetVerification, Shipment, ShipOptions } from "./fleet/types.js";
export type {
  Audit,
  AuditRecord,
  Comparison,
  LogFilter,
  Pruning,
  Recovery,
  Replay,
  Report,
  Suggestions,
  Verification,
} from "./types.js";

const DEFAULT_MIN_APPROVALS: number = 3;

export interface AuditOptions {
  /** Default: the user's XDG state folder. It may be a read-only copy from another host. */
  readonly state?: string | undefined;
}

export async function openAudit(given: AuditOptions = {}): Promise<Audit> {
  expect.fields(given, "options", ["state"]);
  const state = stateFolder(given.state);
  const opened = openUnlessDamaged(state);
  const archive = (): Archive => {
    if (opened instanceof Archive) return opened;
    throw opened;
  };
  let isClosed = false;
  const close = async (): Promise<void> => {
    isClosed = true;
    if (opened instanceof Archive) opened.close();
  };
  return {
    ...readingCalls({
      read: (use) => use([archive()]),
      log: (settings) => log(archive(), settings),
      isClosed: () => isClosed,
    }),
    async verify(options = {}): Promise<Verification> {
      return verifyAnyhow(state, archive, checkHead(options), options.onProgress);
    },
    async suggest(options = {}): Promise<Suggestions> {
      checkOptions(options, ["workspace", "policy", "minApprovals"]);
      const { workspace, onProgress, minApprovals = DEFAULT_MIN_APPROVALS } = options;
      expect.integer(minApprovals, "minApprovals", 1, Number.MAX_SAFE_INTEGER);
      const policy = options.policy === undefined ? null : await loadPolicy(options.policy);
      return suggest(archive(), { policy, workspace, minApprovals, onProgress });
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}

/** Removes the records from before a time, and keeps the rest verifiable. */
export async function pruneJournal(
  options: AuditOptions & ProgressOptions & { readonly before: Date },
): Promise<Pruning> {
  checkOptions(options, ["state", "before"]);
  checkDate(options.before, "before");
  return prune(stateFolder(options.state), options.before, options.onProgress);
}

/** Sets a damaged database aside, keeps what can be read, and records the break. It leaves a sound one as it is. */
export async function recoverState(options: AuditOptions = {}): Promise<Recovery> {
  expect.fields(options, "options", ["state"]);
  return recover(stateFolder(options.state));
}

/** `verify` can still read a damaged file. Every other call then gets the error. */
function openUnlessDamaged(state: string): Archive | Error {
  try {
    return new Archive(state);
  } catch (error) {
    if (codeOf(error) === "state-corrupt") return error as Error;
    throw error;
  }
}
