import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../errors.js";
import type { Conclusion } from "../machine/conclusion.js";
import { allowing } from "../policy/grant-scope.js";
import type { DecisionRecord } from "../store/records.js";
import { History } from "./history.js";
import {
  isOfOtherRevision,
  OTHER_REVISION,
  possibleConclusions,
  wasRefusedForRetiredLack,
} from "./other-revision.js";
import { parseOrNull } from "./record.js";
import { doubtAboutText, observationOf, programsOf, rerun, UNANSWERED } from "./rerun.js";
import { type Source, type Sources, type Span, VIEW_MISSING } from "./source.js";
import type { Replay, ReplayFinding } from "./types.js";

/** For each kind. Totals are not capped. */
const MAX_FINDINGS: number = 100;

type Mismatch = Pick<ReplayFinding, "kind" | "message">;

type Counts = Record<ReplayFinding["kind"] | "decisions" | "same", number>;

export async function replay(sources: Sources, onProgress: Span["onProgress"]): Promise<Replay> {
  const counts = { decisions: 0, same: 0, different: 0, undetermined: 0, unexplained: 0 };
  const findings: ReplayFinding[] = [];
  for await (const source of sources) await replayChain(source, counts, findings, onProgress);
  return { ok: counts.different + counts.unexplained === 0, ...counts, findings };
}

async function replayChain(
  source: Source,
  counts: Counts,
  findings: ReplayFinding[],
  onProgress: Span["onProgress"],
): Promise<void> {
  const { throughSeq, carried } = source.start();
  const history = source.attempt(throughSeq, () => new History(carried)) ?? new History(null);
  let viewsLostAt: number | undefined;
  const note = (finding: ReplayFinding): void => {
    if (++counts[finding.kind] <= MAX_FINDINGS) findings.push({ ...source.origin, ...finding });
  };

  for await (const { seq, body } of source.rows({ after: throughSeq, onProgress })) {
    const record = parseOrNull(body);
    const about = { seq, id: record !== null && "id" in record ? record.id : null };
    try {
      if (record === null) throw new Error("It is not a record.");
      const programs = (): string[] => (record.kind === "decision" ? programsOf(record) : []);
      const message = history.apply(record);
      if (message !== null) note({ ...about, programs: programs(), kind: "unexplained", message });
      if (record.kind !== "decision") continue;
      counts.decisions += 1;
      const mismatch = replayOne(source, record);
      if (mismatch === null) counts.same += 1;
      else note({ ...about, programs: programs(), ...mismatch });
    } catch (error) {
      if (messageOf(error) === VIEW_MISSING) viewsLostAt ??= await lastLossOfViews(source);
      const isLost = messageOf(error) === VIEW_MISSING && seq < (viewsLostAt ?? 0);
      note({
        ...about,
        programs: [],
        kind: isLost ? "undetermined" : "different",
        message: `It cannot be replayed: ${messageOf(error)}`,
      });
    }
  }
  source.requireStart(throughSeq);
}

/** The number of the last recovery that could not read every view, or 0. */
async function lastLossOfViews(source: Source): Promise<number> {
  let last = 0;
  for await (const { seq, body } of source.rows({ holding: '"kind":"recovery"' })) {
    const record = parseOrNull(body);
    if (record?.kind === "recovery" && record.incomplete.includes("views")) last = seq;
  }
  return last;
}

function replayOne(source: Source, record: DecisionRecord): Mismatch | null {
  const policy = source.policyOf(record);
  if (record.unprotect !== undefined && !isDeepStrictEqual(record.unprotect, policy.sandbox.unprotect))
    return { kind: "different", message: "Its policy lifts other protections than it names." };
  const scopes = record.approval?.grants?.map(({ scope }) => scope);
  const doubt =
    doubtAboutText(record, policy) ?? (scopes ? doubtAboutText(record, allowing(policy, scopes)) : null);
  const observation = observationOf(source, record);
  const conclusion = rerun(record, policy, observation, record.approval ?? UNANSWERED);
  const [recorded, replayed] = [lastLook(record.conclusion), lastLook(conclusion)];
  // The doubt affects only the rules: both runs must reach them, in the same mode.
  const wasJudged = [recorded, replayed].every(({ path }) => path.includes("evaluating"));
  if (doubt !== null && wasJudged && recorded.mode === replayed.mode)
    return { kind: "undetermined", message: doubt };
  if (isDeepStrictEqual(recorded, replayed)) return null;
  const isRecorded = (possible: Conclusion): boolean => isDeepStrictEqual(recorded, lastLook(possible));
  if (
    wasRefusedForRetiredLack(record) ||
    (wasJudged &&
      isOfOtherRevision(record) &&
      possibleConclusions(record, policy, observation).some(isRecorded))
  )
    return { kind: "undetermined", message: OTHER_REVISION };
  const fields = Object.keys({ ...recorded, ...replayed }) as (keyof Conclusion)[];
  const changes = fields
    .filter((field) => !isDeepStrictEqual(recorded[field], replayed[field]))
    .map(
      (field) => `${field} was ${JSON.stringify(recorded[field])} and is ${JSON.stringify(replayed[field])}`,
    );
  return { kind: "different", message: `${changes.slice(0, 3).join("; ")}.` };
}

/** A request that waited has several records, and the path of each repeats the earlier ones. Revisions may differ. */
function lastLook({ revision: _revision, ...conclusion }: Conclusion): Conclusion {
  return { ...conclusion, path: conclusion.path.slice(conclusion.path.lastIndexOf("classifying")) };
}
