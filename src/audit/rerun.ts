import type { Conclusion } from "../machine/conclusion.js";
import { subjectOf } from "../machine/context.js";
import { RequestFlow } from "../machine/drive.js";
import type { ApprovalEvidence, Observation } from "../machine/inputs.js";
import { programsNamed } from "../machine/program-names.js";
import { dependsOnOpaque } from "../policy/opaque.js";
import { isBeyondLimits } from "../policy/shell/analyse.js";
import type { Policy } from "../policy/types.js";
import type { DecisionRecord } from "../store/records.js";
import { countRedactions, hasRedaction } from "../store/redact.js";
import type { Source } from "./source.js";

export const UNANSWERED: ApprovalEvidence = {
  id: null,
  digest: "",
  state: "pending",
  expiresAtMs: 0,
  approverAtHand: false,
};

export function observationOf(source: Source, { atMs, observation }: DecisionRecord): Observation {
  const { view } = observation.evidence;
  const evidence = {
    ...observation.evidence,
    view: "found" in view ? { found: source.view(view.found) } : view,
  };
  return { ...observation, nowMs: atMs, evidence };
}

/** The real machine, stopped before its commit, so that no admission is ever made. */
export function rerun(
  record: DecisionRecord,
  policy: Policy,
  observation: Observation,
  approval: ApprovalEvidence,
): Conclusion {
  const flow = new RequestFlow({
    policy,
    request: { ...record.request, id: record.id, environment: {}, upstream: {} },
  });
  return flow.decide(observation, () => approval);
}

/** Why the recorded text may be judged differently now. */
export function doubtAboutText(
  { request, observation, parseTimedOut, beyondLimits }: DecisionRecord,
  policy: Policy,
): string | null {
  const { invocation, file } = request;
  if (file !== undefined) {
    const isHidden = hasRedaction(file.path + observation.evidence.file?.realPath);
    return isHidden && (policy.rules.length > 0 || policy.fileRules)
      ? "a rule could depend on a redacted path"
      : null;
  }
  if (parseTimedOut) return "an earlier release ran out of time parsing the command";
  const words = "argv" in invocation ? invocation.argv : [invocation.command];
  if (words.some(hasRedaction) && isBeyondLimits(invocation) !== (beyondLimits ?? false))
    return "redaction changed the size of the command";
  const subject = subjectOf(request, observation.evidence);
  const isUnmodelled = request.windows && policy.rules.length > 0 && words.some(hasRedaction);
  if (isUnmodelled || dependsOnOpaque(policy, subject, countRedactions))
    return "a rule could depend on a redacted word";
  const { programs, cwd } = observation.evidence;
  // Whether a program is the project's depends on its path and on the folder, with or without rules.
  const paths = policy.shell?.allow.includes("project-programs")
    ? [programs, cwd]
    : policy.rules.length > 0 && programs;
  const isPathHidden = hasRedaction(JSON.stringify(paths));
  return isPathHidden ? "a rule could depend on a redacted path" : null;
}

export function programsOf({ observation }: DecisionRecord): string[] {
  return programsNamed(observation.evidence);
}
