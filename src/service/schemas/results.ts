// What the routes answer, for the OpenAPI document. The tests hold real answers against it.
import { z } from "zod";
import type { Diagnosis } from "../../doctor/types.js";
import type { CheckResult } from "../../gate/types.js";
import type { Changes, Notice, Traffic } from "../../machine/outcome.js";
import type { GrantScope } from "../../policy/grant-scope.js";
import type { GcResult } from "../../runtime/expiry/sweep.js";
import type { FileResult, Findings } from "../../runtime/files/types.js";
import type {
  ChangesResult,
  HeldChange,
  Job,
  LogGap,
  LogPage,
  OwnerStatus,
  RunResult,
  StopResult,
  UndoResult,
} from "../../runtime/types.js";
import type { Approval } from "../../store/approvals.js";
import type { StandingGrant } from "../../store/grants.js";
import type { Token } from "../tokens.js";
import { answered, BASE64, COUNT, FLAG, type Shape, TEXT, TEXTS, word } from "./shape.js";

const STRINGS: z.ZodType<string[]> = z.array(z.string());
const OWNER: z.ZodType<string | null> = z.string().nullable();
const WAIVED: z.ZodType<true | undefined> = z.literal(true).optional();
const REMEDY: z.ZodType<string | undefined> = TEXT.describe(
  "For the operator. An agent's token never gets it.",
);
const MODE: z.ZodType<RunResult["mode"]> = z.enum(["fresh-instance", "occupied-container", "host-native"]);
const DECISION: z.ZodType<CheckResult["decision"]> = z.enum(["allow", "ask", "deny"]);
const JOB_STATUSES = ["running", "exited", "timed-out", "killed", "failed", "uncertain"] as const;
const DONE: z.ZodType<FileResult["status"]> = z.enum(["done", "refused", "failed"]);

const CHANGES_SHAPE: Shape<Changes> = {
  ...{ added: STRINGS, modified: STRINGS, deleted: STRINGS },
  ...{ unkept: TEXTS, overlapping: TEXTS },
};

const EXPLAINED: Shape<Pick<RunResult, "id" | "notices" | "changes" | "code" | "message" | "remedy">> = {
  id: z.string(),
  notices: z.array(
    answered<Notice>("Notice", {
      code: z.string(),
      message: z.string(),
      remedy: REMEDY as z.ZodType<string>,
    }),
  ),
  changes: answered<Changes>("Changes", CHANGES_SHAPE).optional(),
  code: word<NonNullable<RunResult["code"]>>().optional(),
  message: TEXT.describe("Safe to show the agent."),
  remedy: REMEDY,
};

export const RUN_RESULT: z.ZodType<RunResult> = answered<RunResult>("RunResult", {
  ...EXPLAINED,
  status: z.enum([...JOB_STATUSES, "refused"]),
  mode: MODE,
  waived: WAIVED,
  backend: word<NonNullable<RunResult["backend"]>>().nullable(),
  exitCode: z.int().nullable(),
  signal: z.enum(["SIGTERM", "SIGKILL"]).nullable(),
  ...{ stdout: z.string(), stderr: z.string(), truncated: z.boolean() },
  ...{ stdoutBase64: BASE64, stderrBase64: BASE64 },
  ...{ held: TEXTS, cwd: TEXT, refusedHosts: TEXTS, approvalId: TEXT },
  detachment: z.enum(["detached", "retained"]).optional(),
  limit: word<NonNullable<RunResult["limit"]>>().optional(),
  traffic: z
    .array(
      answered<Traffic>("Traffic", {
        destination: z.string(),
        ...{ connections: z.int(), sentBytes: z.int(), receivedBytes: z.int() },
        credentials: z.record(z.string(), z.int()),
      }),
    )
    .optional(),
});

export type FileAnswer = FileResult &
  Omit<Findings, "content"> & { readonly content?: string; readonly contentBase64?: string };

export const FILE_RESULT: z.ZodType<FileAnswer> = answered<FileAnswer>("FileResult", {
  ...EXPLAINED,
  status: DONE,
  ...{ held: TEXTS, approvalId: TEXT },
  ...{ content: TEXT, contentBase64: BASE64, size: COUNT, truncated: FLAG, replacements: COUNT },
  entries: z
    .array(
      z.object({
        path: z.string(),
        type: z.enum(["file", "folder", "link", "other"]),
        ...{ size: z.int(), modifiedAtMs: z.number() },
      }),
    )
    .optional(),
  matches: z.array(z.object({ path: z.string(), line: z.int(), text: z.string() })).optional(),
});

export const CHECK_RESULT: z.ZodType<CheckResult> = answered<CheckResult>("CheckResult", {
  ...{ decision: DECISION, mode: MODE, waived: WAIVED },
  code: word<NonNullable<CheckResult["code"]>>().nullable(),
  ...{ message: z.string(), remedy: REMEDY, credentials: TEXTS },
  rules: z.array(z.object({ id: z.string(), decision: DECISION, reason: TEXT, line: COUNT, file: TEXT })),
  parts: z.array(
    z.object({ text: z.string(), decision: DECISION, rule: OWNER, why: z.string(), line: COUNT, file: TEXT }),
  ),
});

export const UNDO_RESULT: z.ZodType<UndoResult> = answered<UndoResult>("UndoResult", {
  ...EXPLAINED,
  status: DONE,
  conflicts: TEXTS,
});

export const CHANGES_RESULT: z.ZodType<ChangesResult> = answered("ChangesResult", {
  ...CHANGES_SHAPE,
  diff: TEXT,
});

export const HELD: z.ZodType<HeldChange> = answered<HeldChange>("HeldChange", {
  ...{ id: z.string(), workspace: z.string(), owner: OWNER },
  ...{ heldAtMs: z.int(), paths: STRINGS, diff: TEXT },
});

const SCOPES: z.ZodType<GrantScope[]> = z.array(
  z.union([
    z.object({ kind: z.literal("rule"), rule: z.string(), digest: z.string() }),
    z.object({ kind: z.literal("program"), program: z.string() }),
    z.object({ kind: z.literal("file"), operation: word<"read">() }),
    z.object({ kind: z.literal("host"), destination: z.string() }),
  ]),
);

export const APPROVAL: z.ZodType<Approval> = answered<Approval>("Approval", {
  ...{ id: z.string(), reference: TEXT, owner: OWNER, workspace: z.string() },
  target: z.enum(["sandbox", "host"]),
  ...{ argv: TEXTS, command: TEXT, cwd: z.string(), message: z.string(), text: z.string() },
  file: z.object({ operation: word<"read">(), path: z.string(), digest: z.string() }).optional(),
  connection: z
    .object({ argv: TEXTS, command: TEXT, destination: z.string(), entryId: z.string() })
    .optional(),
  suggestedRule: z.string().nullable().describe("Always null for an agent's token."),
  always: z
    .union([z.object({ scopes: SCOPES, covers: STRINGS }), z.object({ cause: z.string() })])
    .optional(),
  ...{ askedAtMs: z.int(), expiresAtMs: z.int() },
});

export const STANDING_GRANT: z.ZodType<StandingGrant> = answered<StandingGrant>("StandingGrant", {
  ...{ id: z.string(), workspace: z.string(), scopes: SCOPES, covers: STRINGS },
  ...{ grantedAtMs: z.int(), uid: z.int(), via: word<StandingGrant["via"]>(), by: TEXT, reason: TEXT },
});

export const JOB: z.ZodType<Job> = answered<Job>("Job", {
  ...{ id: z.string(), owner: OWNER, workspace: z.string(), argv: TEXTS, command: TEXT, waived: WAIVED },
  ...{ status: z.enum(JOB_STATUSES), exitCode: z.int().nullable(), stdin: z.boolean() },
  ...{ startedAtMs: z.int(), endedAtMs: z.int().nullable(), held: TEXTS },
});

export const GAP: z.ZodType<LogGap> = answered<LogGap>("LogGap", {
  ...{ from: z.int(), to: z.int() },
  cause: z.enum(["size-limit", "write-failed"]),
});

export const LOG_PAGE: z.ZodType<LogPage> = answered<LogPage>("LogPage", {
  ...{ text: z.string(), base64: BASE64, offset: z.int(), nextOffset: z.int() },
  ...{ gap: GAP.optional(), ended: z.boolean(), held: TEXTS },
});

export const OWNER_STATUS: z.ZodType<OwnerStatus> = answered<OwnerStatus>("OwnerStatus", {
  ...{ owner: z.string(), workspace: z.string(), mapped: z.boolean(), generation: z.int() },
  ...{ occupied: z.boolean(), entries: z.int(), jobs: z.int(), queued: z.int() },
});

export const STOP_RESULT: z.ZodType<StopResult> = answered<StopResult>("StopResult", {
  ...{ owner: z.string(), stopped: z.boolean() },
  ...{ ended: STRINGS, unrecorded: REMEDY },
});

export const DIAGNOSIS: z.ZodType<Diagnosis> = answered<Diagnosis>("Diagnosis", {
  ...{ name: z.string(), status: z.enum(["ok", "unavailable", "problem"]) },
  ...{ message: z.string(), remedy: REMEDY },
});

export const GC_RESULT: z.ZodType<GcResult> = answered<GcResult>("GcResult", {
  ...{ dryRun: z.boolean(), freedBytes: z.int(), problems: STRINGS },
  removed: z.record(word<keyof GcResult["removed"]>(), z.object({ count: z.int(), bytes: z.int() })),
  usage: z.object({
    bytes: z.int(),
    parts: z.record(word<keyof GcResult["usage"]["parts"]>(), z.int()),
    largest: z.array(z.object({ part: word<"other">(), path: z.string(), bytes: z.int() })),
    isComplete: z.boolean(),
  }),
});

export const TOKEN: z.ZodType<Token> = answered<Token>("Token", {
  ...{ name: z.string(), role: z.enum(["agent", "approver"]) },
  owners: STRINGS.describe("Empty if the token is for every owner."),
  createdAtMs: z.int(),
});

export const FAULT: z.ZodType<{ code: string; message: string }> = answered("Error", {
  code: z.string(),
  message: z.string(),
});
