import { verdictOn } from "../machine/context.js";
import { suggestRules } from "../policy/suggest.js";
import type { Policy } from "../policy/types.js";
import type { DecisionRecord } from "../store/records.js";
import { hasRedaction } from "../store/redact.js";
import { isWaiting } from "./record.js";
import type { Source, Span } from "./source.js";
import type { Suggestions } from "./types.js";

const MAX_TALLIES: number = 10_000;
const MAX_REMEMBERED_ANSWERS: number = 100_000;

interface Tally {
  approvals: number;
  denials: number;
}

export interface SuggestSettings extends Pick<Span, "onProgress"> {
  /** `null`: the one that the last request was decided under. */
  readonly policy: Policy | null;
  readonly workspace: string | undefined;
  readonly minApprovals: number;
}

/** Every recorded request is judged by one policy, so that what it already allows is not suggested again. */
export async function suggest(
  source: Source,
  { policy: named, workspace, minApprovals, onProgress }: SuggestSettings,
): Promise<Suggestions> {
  const policy = named ?? (await lastPolicy(source, workspace));
  if (policy === null) return { rules: [], neverMatched: [], requests: 0 };
  const unmatched = new Set([...policy.rules, ...(policy.fileRules ?? [])].map(({ id }) => id));
  const tallies = new Map<string, Tally>();
  const counted = new Set<string>();
  let requests = 0;

  for await (const [, record] of source.decisions(workspace, onProgress)) {
    const { request, observation, approval } = record;
    if (isWaiting(record)) continue;
    requests += 1;
    const verdict = verdictOn(policy, request, observation.evidence);
    for (const { id } of verdict.rules) unmatched.delete(id);
    // A rule that only might have matched still decided this part.
    for (const { rule } of verdict.parts) if (rule !== null) unmatched.delete(rule);
    if (approval === undefined || approval.state === "pending" || verdict.decision !== "ask") continue;
    // One grant that serves many requests is one approval.
    const answer = `${approval.id} ${approval.state}`;
    if (counted.has(answer)) continue;
    if (counted.size >= MAX_REMEMBERED_ANSWERS) counted.clear();
    counted.add(answer);
    for (const rule of suggestRules(verdict, request.target)?.split(/\n(?=\[\[rule\]\]\n)/) ?? []) {
      const tally = tallies.get(rule) ?? { approvals: 0, denials: 0 };
      if (tallies.size < MAX_TALLIES && !hasRedaction(rule)) tallies.set(rule, tally);
      tally[approval.state === "granted" ? "approvals" : "denials"] += 1;
    }
  }
  const rules = [...tallies]
    .filter(([, { approvals }]) => approvals >= minApprovals)
    .map(([rule, tally]) => ({ rule, ...tally }))
    .sort((left, right) => right.approvals - left.approvals);
  return { rules, neverMatched: [...unmatched], requests };
}

async function lastPolicy(source: Source, workspace: string | undefined): Promise<Policy | null> {
  let last: DecisionRecord | null = null;
  for await (const [, record] of source.decisions(workspace))
    if (record.observation.standing === "pinned") last = record;
  return last && source.policyOf(last);
}
