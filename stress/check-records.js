import { readFileSync } from "node:fs";
import { openAudit } from "../dist/audit/index.js";

const EXPECTED_ERRORS = ["state-full", "state-locked"];

export function tally(words) {
  const counts = new Map();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return counts;
}

/** Compares three witnesses: what the commands wrote, what their callers were told, and the journal. */
export async function checkRecords({ state, ran }, results) {
  const runs = tally(readFileSync(ran, "utf8").split("\n").filter(Boolean));
  const audit = await openAudit({ state });
  const [admissions, outcomes] = [[], []];
  for await (const record of audit.log()) {
    if (record.kind === "outcome") outcomes.push(record);
    if (record.conclusion?.state === "admitted") admissions.push(record);
  }
  const [chain, replay] = [await audit.verify(), await audit.replay()];
  await audit.close();

  const wordOf = ({ request }) => request.invocation.argv[2];
  const admitted = tally(admissions.map(wordOf));
  const endings = tally(outcomes.map(({ id }) => id));
  const outcomeOf = new Map(outcomes.map((outcome) => [outcome.id, outcome]));
  const faults = {
    "no command ran twice": [...runs, ...admitted].filter(([, count]) => count > 1),
    "no command ran without its record": [...runs.keys()].filter((word) => !admitted.has(word)),
    "every entry has one true outcome": admissions
      .map((record) => ({ word: wordOf(record), ...outcomeOf.get(record.id) }))
      .filter((end) => endings.get(end.id) !== 1 || contradicts(end, runs.has(end.word))),
    "every caller was told the truth": [...results]
      .map(([word, result]) => ({ word, ...result }))
      .filter((told) => contradicts(told, runs.has(told.word)) || misleads(told, outcomeOf.get(told.id))),
    "the chain verifies": chain.faults,
    "the replay finds no difference": replay.findings,
  };
  const figures = {
    requests: results.size,
    entries: admissions.length,
    ran: runs.size,
    records: chain.records,
    replayed: replay.same,
    modes: sorted(admissions.map(modeOf)),
    outcomes: sorted(outcomes.map(endingOf)),
    unadmitted: sorted(
      [...results].filter(([word]) => !admitted.has(word)).map(([, told]) => endingOf(told)),
    ),
  };
  return { faults, figures };
}

function contradicts({ status, exitCode }, didRun) {
  if (status === "exited") return exitCode !== 0 || !didRun;
  return didRun && ["refused", "failed"].includes(status);
}

function misleads({ status, code, notices }, outcome) {
  if (status === "thrown") return !EXPECTED_ERRORS.includes(code);
  if (["unanswered", "refused", "running"].includes(status)) return false;
  return status !== outcome?.status && !notices.some((notice) => notice.code === "outcome-unrecorded");
}

function modeOf({ request, conclusion: { mode, entry, waived } }) {
  const manner = waived ? ", waived" : entry.mapped ? ", broker" : "";
  return `${mode}${manner}${request.background ? ", background" : ""}`;
}

function endingOf({ status, code }) {
  return code === undefined || code === status ? status : `${status}: ${code}`;
}

function sorted(words) {
  return Object.fromEntries([...tally(words)].sort());
}
