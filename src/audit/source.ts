import { SallyportError } from "../errors.js";
import { deepFreeze } from "../freeze.js";
import type { View } from "../machine/inputs.js";
import { DENY_ALL_POLICY } from "../policy/built-in.js";
import { sha256 } from "../policy/digest.js";
import type { Policy } from "../policy/types.js";
import type { DecisionRecord, PruneRecord } from "../store/records.js";
import { recordOf } from "./record.js";
import type { OfGate, ProgressOptions } from "./types.js";

const MAX_CACHED: number = 32;

export const VIEW_MISSING: string = "The view that it names is missing.";

export interface Row {
  readonly seq: number;
  readonly hash: string;
  readonly body: string;
}

export interface Span extends ProgressOptions {
  /** Default: from where the chain starts. */
  readonly after?: number | undefined;
  /** Only rows whose body holds this text. */
  readonly holding?: string | undefined;
}

export type Start = Pick<PruneRecord, "throughSeq" | "throughHash" | "carried">;

export type Sources = Iterable<Source> | AsyncIterable<Source>;

/** One hash chain with its policies and views, in a state folder or in a fleet's database. */
export abstract class Source {
  /** What a finding or a record says about where it is from. Nothing, for a state folder. */
  readonly origin: OfGate = {};
  /** The hash before the first record was lost, so that record cannot be checked. */
  readonly isFirstUnlinked: boolean = false;
  /** Whether `attempt` has left a record out. */
  isIncomplete: boolean = false;
  readonly #policies: Map<string, Policy> = new Map();
  readonly #views: Map<string, View> = new Map();

  /** Where the chain starts: at its very beginning, or after what was pruned. */
  abstract start(): Start;

  abstract firstSeq(): number;

  abstract rows(span?: Span): AsyncGenerator<Row>;

  /** These two need only know what the row that was given last names. */
  protected abstract revision(digest: string): Policy;
  protected abstract viewText(digest: string): string | undefined;

  /** Runs what reads one record. A fleet may leave that record out if this fails, so that no gate can stop its audit. */
  attempt<Value>(_seq: number, read: () => Value): Value | undefined {
    return read();
  }

  /** Records that were pruned under a reader would otherwise pass for tampering. */
  requireStart(throughSeq: number): void {
    if (this.start().throughSeq !== throughSeq)
      throw new SallyportError("state-locked", "The journal was pruned meanwhile. Try again.");
  }

  /** The decisions on commands in one workspace, or in all. An undo meets no rule, so it is left out. */
  async *decisions(
    workspace: string | undefined,
    onProgress?: Span["onProgress"],
  ): AsyncGenerator<[seq: number, DecisionRecord]> {
    for await (const row of this.rows({ holding: '"kind":"decision"', onProgress })) {
      const record = this.attempt(row.seq, () => recordOf(row));
      if (record?.kind !== "decision" || record.request.undo !== undefined) continue;
      if (workspace === undefined || workspace === record.request.workspace) yield [row.seq, record];
    }
  }

  /** The policy that a decision was made under. */
  policyOf({ policyDigest, observation }: DecisionRecord): Policy {
    // Nothing was pinned, so there is no revision.
    if (observation.standing === "untrusted") return DENY_ALL_POLICY;
    return cached(this.#policies, policyDigest, () => this.revision(policyDigest));
  }

  view(digest: string): View {
    return cached(this.#views, digest, () => {
      const body = this.viewText(digest);
      if (body !== undefined && sha256(body) === digest) return deepFreeze(JSON.parse(body));
      throw new SallyportError(
        "state-corrupt",
        body === undefined ? VIEW_MISSING : "The view that it names is altered.",
      );
    });
  }
}

/** Forgets what has gone unused longest. */
export function cached<Value>(cache: Map<string, Value>, key: string, make: () => Value): Value {
  const value = cache.get(key) ?? make();
  cache.delete(key);
  if (cache.size >= MAX_CACHED) cache.delete(cache.keys().next().value as string);
  cache.set(key, value);
  return value;
}
