// The calls that read a state folder and a fleet alike.
import { expect } from "../expect.js";
import { compare } from "./compare.js";
import { entry, type LogSettings } from "./log.js";
import { checkOptions, FILTER_FIELDS, loadPolicy } from "./options.js";
import { replay } from "./replay.js";
import { gatherAll } from "./report/merge.js";
import { page } from "./report/page.js";
import type { Sources } from "./source.js";
import type { Audit, AuditRecord, Comparison, Replay, Report } from "./types.js";

interface Journals {
  read<Value>(use: (sources: Sources) => Promise<Value>): Promise<Value>;
  log(settings: LogSettings): AsyncIterable<AuditRecord>;
  isClosed(): boolean;
  /** The gate that was chosen, for the report to name. */
  readonly gate?: string | undefined;
}

export function readingCalls(
  journals: Journals,
): Pick<Audit, "log" | "entry" | "replay" | "replayAgainst" | "report"> {
  return {
    async *log(options = {}): AsyncGenerator<AuditRecord> {
      checkOptions(options, [...FILTER_FIELDS, "follow", "signal"]);
      const { follow, signal } = options;
      expect.flag(follow, "follow");
      expect.signal(signal);
      yield* journals.log({ ...options, isStopped: () => journals.isClosed() || signal?.aborted === true });
    },
    async entry(id): Promise<AuditRecord[]> {
      const isId = typeof id === "string" && /^[0-9a-f-]{8,36}$/.test(id);
      expect.that(isId, "id", "at least eight characters of an id", id);
      return journals.read((sources) => entry(sources, id));
    },
    async replay(options = {}): Promise<Replay> {
      checkOptions(options, []);
      return journals.read((sources) => replay(sources, options.onProgress));
    },
    async replayAgainst(candidate, options = {}): Promise<Comparison> {
      checkOptions(options, ["workspace"]);
      const policy = await loadPolicy(candidate);
      return journals.read((sources) => compare(sources, policy, options.workspace, options.onProgress));
    },
    async report(options = {}): Promise<Report> {
      checkOptions(options, FILTER_FIELDS);
      const gathered = await journals.read((sources) => gatherAll(sources, options));
      const { rows, requests, waived, undos, counts } = gathered;
      const html = page(gathered, { ...options, gate: journals.gate });
      return { html, requests, shown: rows.length, waived, undos, counts };
    },
  };
}
