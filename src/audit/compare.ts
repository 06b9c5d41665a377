import type { Conclusion } from "../machine/conclusion.js";
import { verdictOn } from "../machine/context.js";
import type { Observation } from "../machine/inputs.js";
import type { Decision, Policy } from "../policy/types.js";
import type { DecisionRecord } from "../store/records.js";
import { isOfOtherRevision, OTHER_REVISION } from "./other-revision.js";
import { isWaiting } from "./record.js";
import { doubtAboutText, observationOf, programsOf, rerun, UNANSWERED } from "./rerun.js";
import type { Source, Sources, Span } from "./source.js";
import type { Change, Comparison } from "./types.js";
import { ungatheredFact } from "./ungathered.js";

/** For each kind of change, so that none crowds out what is newly allowed. Totals are not capped. */
const MAX_GROUPS: number = 1000;
const MAX_EXAMPLES: number = 5;
const ORDER: readonly Change["change"][] = ["newly-allowed", "newly-refused", "newly-asked", "undetermined"];
const CHANGE_TO: Readonly<Record<Decision, Change["change"]>> = {
  allow: "newly-allowed",
  deny: "newly-refused",
  ask: "newly-asked",
};

type Difference = Pick<Change, "change" | "rule" | "was" | "wasRule">;
type Group = Difference & { count: number; readonly examples: Change["examples"][number][] };

/** Each request is judged by itself, on the owner state that it really met. */
export async function compare(
  sources: Sources,
  candidate: Policy,
  workspace: string | undefined,
  onProgress: Span["onProgress"],
): Promise<Comparison> {
  const counts = { decisions: 0, same: 0, different: 0, undetermined: 0 };
  const groups = new Map<string, Group>();
  const groupsOfKind = new Map<Change["change"], number>();
  for await (const [source, seq, record] of decisionsIn(sources, workspace, onProgress)) {
    if (isWaiting(record)) continue;
    const difference = source.attempt(seq, () => differenceOf(source, record, candidate));
    if (difference === undefined) continue;
    counts.decisions += 1;
    if (difference === null) {
      counts.same += 1;
      continue;
    }
    counts[difference.change === "undetermined" ? "undetermined" : "different"] += 1;

    const key = JSON.stringify(difference);
    const group = groups.get(key) ?? { ...difference, count: 0, examples: [] };
    const ofKind = groupsOfKind.get(difference.change) ?? 0;
    if (group.count === 0 && ofKind < MAX_GROUPS) {
      groups.set(key, group);
      groupsOfKind.set(difference.change, ofKind + 1);
    }
    if (++group.count <= MAX_EXAMPLES)
      group.examples.push({ ...source.origin, seq, id: record.id, programs: programsOf(record) });
  }

  const changes = [...groups.values()].sort(
    (left, right) =>
      ORDER.indexOf(left.change) - ORDER.indexOf(right.change) ||
      left.rule.localeCompare(right.rule, "en") ||
      right.count - left.count,
  );
  return { ok: counts.different === 0, ...counts, changes };
}

async function* decisionsIn(
  sources: Sources,
  workspace: string | undefined,
  onProgress: Span["onProgress"],
): AsyncGenerator<[Source, seq: number, DecisionRecord]> {
  for await (const source of sources)
    for await (const [seq, record] of source.decisions(workspace, onProgress)) yield [source, seq, record];
}

function differenceOf(source: Source, record: DecisionRecord, candidate: Policy): Difference | null {
  // Compare the policy's decision, not the approver's answer.
  const was = record.approval === undefined ? (record.conclusion.decision ?? "deny") : "ask";
  const before = { was, wasRule: ruleOf(record.conclusion) };
  const textDoubt = doubtAboutText(record, candidate);
  const observation = asIfUnder(candidate, record, observationOf(source, record));
  const after = rerun(record, candidate, observation, UNANSWERED);
  const doubt =
    ungatheredFact(record, source.policyOf(record), candidate, after) ??
    (after.path.includes("evaluating") ? textDoubt : null);
  if (doubt !== null) return { change: "undetermined", rule: doubt, ...before };
  const is = after.decision ?? "deny";
  if (is === was) return null;
  if (after.path.includes("evaluating") && isJudgedAnew(source, record, was))
    return { change: "undetermined", rule: OTHER_REVISION, ...before };
  const opener = is === "allow" ? openingRule(record, source.policyOf(record), candidate) : undefined;
  return { change: CHANGE_TO[is], rule: opener ?? ruleOf(after), ...before };
}

/** Whether the record's own policy now gives another decision, so that the candidate may not be the cause. */
function isJudgedAnew(source: Source, record: DecisionRecord, was: Decision): boolean {
  if (!isOfOtherRevision(record)) return false;
  const now = rerun(record, source.policyOf(record), observationOf(source, record), UNANSWERED);
  return (now.decision ?? "deny") !== was;
}

/** Several rules may allow a script. The one to name covers the part that used to stop it. */
function openingRule(
  { request, observation }: DecisionRecord,
  was: Policy,
  candidate: Policy,
): string | undefined {
  const { decision, parts } = verdictOn(was, request, observation.evidence);
  const stopper = parts.find((part) => decision !== "allow" && part.decision === decision);
  const opened = verdictOn(candidate, request, observation.evidence).parts.find(
    ({ text }) => text === stopper?.text,
  );
  return opened && (opened.rule ?? "(default)");
}

/** Treats an instance made under the recorded policy as made under the candidate. */
function asIfUnder(
  candidate: Policy,
  { policyDigest }: DecisionRecord,
  observation: Observation,
): Observation {
  const { owner } = observation;
  if (owner.instance?.policyDigest !== policyDigest) return observation;
  // Without occupied entry an idle instance would not have been kept.
  const isGone = !candidate.entry.occupied && owner.instance.entries === 0;
  return {
    ...observation,
    owner: { ...owner, instance: isGone ? null : { ...owner.instance, policyDigest: candidate.digest } },
  };
}

function ruleOf({ decidedBy, code, path }: Conclusion): string {
  if (path.lastIndexOf("evaluating") < path.lastIndexOf("classifying")) return `(${code})`;
  return decidedBy ?? "(default)";
}
