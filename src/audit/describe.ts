import type { Finding } from "../machine/inputs.js";
import { scopeText } from "../policy/grant-scope.js";
import type { Invocation } from "../policy/types.js";
import { shortened, someOf } from "../printable.js";
import type { DecisionRecord, JournalRecord, OutcomeRecord } from "../store/records.js";
import { answerText } from "./answer-text.js";
import { lossText } from "./breaks.js";
import { changedFiles, changesGist, type Field, heldFiles, reviewText } from "./changed-files.js";
import { networkText, trafficField, trafficGist } from "./network-text.js";
import { timeOf } from "./time.js";
import type { AuditRecord } from "./types.js";
import { Undos, undoneText } from "./undos.js";

const MAX_SUMMARY_CHARACTERS: number = 120;
const MAX_LONG_CHARACTERS: number = 400;
const LABEL_WIDTH: number = 11;

/** Nothing here is escaped: that is for whoever prints it. */
export function commandText(invocation: Invocation): string {
  if ("command" in invocation) return invocation.command;
  return invocation.argv
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : JSON.stringify(word)))
    .join(" ");
}

/** `target` is the entry to take back, if the record belongs to an undo. */
export function summaryLine(record: AuditRecord, target: string | undefined): string {
  const owner = record.kind === "decision" ? record.request.owner : "owner" in record ? record.owner : null;
  const id = "id" in record ? record.id.slice(0, 8) : "";
  const columns = [String(record.seq).padStart(6), timeOf(record), id.padEnd(8), (owner ?? "-").padEnd(10)];
  return [
    ...(record.gate === undefined ? [] : [record.gate.padEnd(8)]),
    ...columns,
    shortened(
      gist(record, target),
      record.kind === "answer" || "destination" in record || "traffic" in record
        ? MAX_LONG_CHARACTERS
        : MAX_SUMMARY_CHARACTERS,
    ),
  ].join("  ");
}

export function entryLines(records: readonly AuditRecord[]): string[] {
  const undos = new Undos();
  const [shown] = records.flatMap((record) => (record.kind !== "answer" && "id" in record ? record.id : []));
  return records.flatMap((record) => {
    const target = undos.targetOf(record);
    const isLaterUndo = target !== undefined && "id" in record && record.id !== shown;
    const fields: Field[] = isLaterUndo
      ? [["undo", `${record.id}: ${gist(record, target)}`]]
      : fieldsOf(record, target);
    return [
      `#${record.seq} ${record.kind} at ${timeOf(record)}${record.gate === undefined ? "" : ` on gate ${record.gate}`}`,
      ...fields.flatMap(([label, text]) =>
        text.split("\n").map((line, at) => `  ${(at === 0 ? label : "").padEnd(LABEL_WIDTH)}${line}`),
      ),
    ];
  });
}

export function outcomeText(
  { status, exitCode, code, waived, notices }: OutcomeRecord,
  isUndo: boolean,
): string {
  const ending = isUndo && status === "exited" ? ["done"] : [status, exitCode ?? code];
  const words = [...ending, waived && "waived", ...notices.map((notice) => notice.code)];
  return [...new Set(words)].filter((word) => word !== undefined).join(" ");
}

function gist(record: JournalRecord, target: string | undefined): string {
  switch (record.kind) {
    case "decision":
      return `${verdictOf(record)}: ${target === undefined ? commandText(record.request.invocation) : `undo of ${target.slice(0, 8)}`}`;
    case "outcome":
      return target === undefined
        ? outcomeText(record, false) + (record.traffic ? `; ${trafficGist(record.traffic)}` : "")
        : `${outcomeText(record, true)}: ${target.slice(0, 8)} was ${undoneText(record)}`;
    case "changes":
      return changesGist(record);
    case "held":
      return `held ${someOf(record.paths, record.count)}`;
    case "review":
      return `${reviewText(record)}: ${someOf(record.paths, record.count)}`;
    case "answer":
      return answerText(record);
    case "input":
      return `input${record.end ? " (last)" : ""}: ${JSON.stringify(record.text)}`;
    case "retirement":
      return `instance ${record.generation} retired: ${record.reason}`;
    case "network":
    case "host":
    case "fault":
      return networkText(record);
    case "traffic":
      return `so far, ${trafficGist(record.traffic)}`;
    case "detachment":
      return `keeper ${record.detachment}`;
    case "reset":
      return "owner made ordinary";
    case "expiry":
      return `owners expired: ${someOf(record.owners.map(([, owner]) => owner))}`;
    case "recovery":
      return `database recovered: ${lossText(record)}`;
    case "prune":
      return `pruned through record ${record.throughSeq}`;
    case "probe":
      return `probe of ${record.subject}: ${found(record.finding, () => "passed")}`;
  }
}

function verdictOf({ request, conclusion, unprotect }: DecisionRecord): string {
  const isLifted = unprotect !== undefined && request.undo === undefined;
  const { state, mode, code, waived, decidedBy, credentials } = conclusion;
  return `${state} (${[request.undo === undefined ? mode : "undo", code, waived && "waived", isLifted && "unprotected", decidedBy && `rule ${decidedBy}`, credentials && `with ${credentials.join(" and ")}`].filter(Boolean).join(", ")})`;
}

function fieldsOf(record: JournalRecord, target: string | undefined): Field[] {
  if (record.kind === "changes") return changedFiles(record);
  if (record.kind === "held") return heldFiles(record);
  if (record.kind === "review") return [["review", reviewText(record)], ...heldFiles(record)];
  if (record.kind === "outcome") {
    const notices = record.notices.map(({ code, message }): Field => ["notice", `${code}: ${message}`]);
    const { traffic = [], ...rest } = record;
    const ending = `${gist(rest, target)}${record.message ? `: ${record.message}` : ""}`;
    return [["outcome", ending], ...traffic.map(trafficField), ...notices];
  }
  if (record.kind === "traffic") return record.traffic.map(trafficField);
  if (record.kind !== "decision")
    return [[record.kind === "answer" ? "approver" : record.kind, gist(record, target)]];
  if (target !== undefined) return undoFields(record, target);
  const { id, request, observation, conclusion, approval, policyDigest, unprotect } = record;
  const { owner, evidence } = observation;
  const instance =
    owner.instance === null ? "no instance" : `an instance with ${owner.instance.entries} entries`;
  return [
    ["id", id],
    // The bar keeps a line of the command from looking like one of our fields.
    ["command", commandText(request.invocation).replace(/^/gm, "| ")],
    ["owner", `${request.owner ?? "(one-off)"} in ${request.workspace}`],
    [
      "was",
      `${owner.mapped ? "mapped" : "ordinary"}, generation ${owner.generation}, ${instance}, ${owner.queuedAhead} queued`,
    ],
    ["policy", `${policyDigest} (${observation.standing})`],
    ...(unprotect === undefined ? [] : [["unprotect", unprotect.join(", ")] as const]),
    ["states", conclusion.path.join(" > ")],
    ["decision", verdictOf(record)],
    ["rules", conclusion.rules.join(", ") || "none matched"],
    ...approvalFields(approval),
    ["backend", found(evidence.backend, ({ name, version }) => `${name} ${version}`)],
    conclusion.mode === "host-native"
      ? [
          "host",
          found(
            evidence.host,
            ({ uid, guarded }) => `UID ${uid} can write none of ${guarded.length} guarded paths`,
          ),
        ]
      : [
          "isolation",
          found(evidence.isolation, ({ testedOn, runningOn }) =>
            testedOn === runningOn ? "self-test passed" : "self-test stale",
          ),
        ],
    ["view", found(evidence.view, (digest) => digest)],
    ["cwd", found(evidence.cwd, (cwd) => cwd)],
    ["executable", found(evidence.executable, ({ path }) => path)],
    ...evidence.programs.map(
      ([name, program]): Field => [
        "program",
        `${name}: ${program?.realPath ?? "not found"}${program?.writable ? " (writable)" : ""}`,
      ],
    ),
  ];
}

function approvalFields(approval: DecisionRecord["approval"]): Field[] {
  if (approval === undefined) return [];
  const standing = approval.grants?.map(({ id, scope }): Field => ["grant", `${id}: ${scopeText(scope)}`]);
  return standing ?? [["approval", `${approval.id}: ${approval.state}`]];
}

function undoFields(record: DecisionRecord, target: string): Field[] {
  const { conflicts = [], conflictCount = 0 } = record.observation.evidence.undo ?? {};
  return [
    ["id", record.id],
    ["undo of", target],
    ["workspace", record.request.workspace],
    ["states", record.conclusion.path.join(" > ")],
    ["decision", verdictOf(record)],
    ...(conflictCount === 0 ? [] : [["conflicts", someOf(conflicts, conflictCount)] as const]),
  ];
}

function found<Found>(finding: Finding<Found>, describe: (found: Found) => string): string {
  return "found" in finding ? describe(finding.found) : `none (${finding.obstacle.cause})`;
}
