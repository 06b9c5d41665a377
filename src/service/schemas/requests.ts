// These check a body's shape. Its bounds are the gate's, which checks them as it does for any caller.
import { z } from "zod";
import type {
  EditRequest,
  FileRequest,
  ListRequest,
  PathRequest,
  ReadRequest,
  RemoveRequest,
  SearchRequest,
  WriteRequest,
} from "../../gate/file-types.js";
import type { AnswerOptions, GrantOptions, Request } from "../../gate/types.js";
import type { TerminalSize } from "../../machine/inputs.js";
import type { ChangesOptions, LogOptions } from "../../runtime/types.js";
import { BASE64, COUNT, FLAG, type Shape, sent, TEXT, TEXTS } from "./shape.js";

/** JSON may take six characters for a byte, and a string holds 512 Mi of them. */
const MAX_OUTPUT_BYTES: number = 32 * 1024 * 1024;

export interface CommandBody extends Omit<Request, "signal" | "stdin"> {
  readonly stdin?: string | true | undefined;
  readonly stdinBase64?: string | undefined;
  readonly patienceMs?: number | undefined;
  readonly oneOutput?: boolean | undefined;
}

export interface WriteBody extends Omit<WriteRequest, "signal" | "content"> {
  readonly content?: string | undefined;
  readonly contentBase64?: string | undefined;
}

export type FileBody = Omit<FileRequest, "signal"> & Pick<WriteBody, "content" | "contentBase64">;

export interface InputBody {
  readonly input?: string | undefined;
  readonly inputBase64?: string | undefined;
  readonly end?: boolean | undefined;
}

type Body<Value> = Omit<Value, "signal">;

export const NOTHING: z.ZodType<object> = sent({});

export const SIZE: z.ZodType<TerminalSize> = sent<TerminalSize>({ columns: z.int(), rows: z.int() });

const COMMAND_SHAPE: Shape<CommandBody> = {
  argv: TEXTS.describe("A program and its arguments. Give either this or `command`."),
  command: TEXT.describe("Bash text."),
  owner: TEXT.describe("Whom it runs for. Default: a one-off owner."),
  target: z.enum(["sandbox", "host"]).optional(),
  cwd: TEXT.describe("Relative to the workspace."),
  carryCwd: FLAG.describe("Start where the owner's last such command ended."),
  carryEnv: FLAG.describe("Start with what the owner's earlier such commands exported."),
  env: z.record(z.string(), z.string()).optional(),
  stdin: z
    .union([z.string(), z.literal(true)])
    .optional()
    .describe("`true` lets a stream or a job take input."),
  stdinBase64: BASE64,
  timeoutMs: COUNT.describe("Counted from the launch."),
  wait: FLAG.describe("Queue behind the owner's running command."),
  background: FLAG.describe("Start a job."),
  pty: z.union([z.boolean(), SIZE]).optional(),
  maxOutputBytes: z
    .int()
    .max(MAX_OUTPUT_BYTES)
    .optional()
    .describe("How much of each stream the result keeps. Default 1 MiB."),
  patienceMs: z
    .int()
    .min(1)
    .max(2 ** 31 - 1)
    .optional(),
  oneOutput: FLAG.describe("Send the errors of `command` to its stdout."),
};

export const COMMAND: z.ZodType<CommandBody> = sent(COMMAND_SHAPE).meta({ id: "Request" });

const PATH: Shape<Body<PathRequest>> = { owner: TEXT, path: z.string(), timeoutMs: COUNT };
const WALK: Shape<Body<Omit<ListRequest, "depth">>> = { ...PATH, path: TEXT, glob: TEXT, limit: COUNT };

const FILE_SHAPES: {
  read: Shape<Body<ReadRequest>>;
  write: Shape<WriteBody>;
  edit: Shape<Body<EditRequest>>;
  list: Shape<Body<ListRequest>>;
  search: Shape<Body<SearchRequest>>;
  remove: Shape<Body<RemoveRequest>>;
} = {
  read: {
    ...PATH,
    encoding: z.enum(["utf8", "bytes"]).optional(),
    ...{ startLine: COUNT, lineCount: COUNT, offset: COUNT, length: COUNT },
  },
  write: { ...PATH, content: TEXT, contentBase64: BASE64, ifAbsent: FLAG },
  edit: { ...PATH, oldText: z.string(), newText: z.string(), replaceAll: FLAG },
  list: { ...WALK, depth: COUNT },
  search: { ...WALK, pattern: z.string(), regex: FLAG, ignoreCase: FLAG },
  remove: { ...PATH, recursive: FLAG },
};

export const OPERATIONS: readonly FileRequest["operation"][] = Object.keys(
  FILE_SHAPES,
) as (keyof typeof FILE_SHAPES)[];

export function fileSchema(operation: FileRequest["operation"]): z.ZodType<Omit<FileBody, "operation">> {
  return z.strictObject(FILE_SHAPES[operation]) as z.ZodType<Omit<FileBody, "operation">>;
}

/** What `check` and `propose` take. */
export const ANY_REQUEST: z.ZodType<CommandBody | FileBody> = z.union([
  z.strictObject({ ...COMMAND_SHAPE, operation: z.never().optional() }),
  ...OPERATIONS.map(
    (operation) =>
      z.strictObject({ operation: z.literal(operation), ...FILE_SHAPES[operation] }) as z.ZodType<FileBody>,
  ),
]);

export const INPUT: z.ZodType<InputBody> = sent<InputBody>({
  input: TEXT,
  inputBase64: BASE64,
  end: FLAG.describe("Close the command's stdin after this."),
});

const WHO_AND_WHY: Shape<AnswerOptions> = {
  by: TEXT.describe("Goes into the reason. The journal names the token."),
  reason: TEXT,
};

export const ANSWER: z.ZodType<AnswerOptions> = sent(WHO_AND_WHY);

export const GRANT: z.ZodType<GrantOptions> = sent<GrantOptions>({
  ...WHO_AND_WHY,
  until: z.iso
    .datetime({ offset: true })
    .transform((text) => new Date(text))
    .optional(),
  always: FLAG,
});

export const QUERY_COUNT: z.ZodType<number | undefined> = z
  .string()
  .regex(/^\d{1,15}$/, "expected a whole number")
  .transform(Number)
  .optional();

export const DIFF_QUERY: z.ZodType<ChangesOptions> = sent<ChangesOptions>({
  diff: z
    .enum(["true", "false"])
    .transform((text) => text === "true")
    .optional(),
});

export const LOG_QUERY: z.ZodType<LogOptions> = sent<LogOptions>({
  offset: QUERY_COUNT,
  maxBytes: QUERY_COUNT,
});
