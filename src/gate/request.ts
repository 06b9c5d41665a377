import { Readable } from "node:stream";
import { Expectations } from "../expect.js";
import type { TerminalSize } from "../machine/inputs.js";
import { MAX_PATH_BYTES } from "../paths.js";
import { MAX_DURATION_MS } from "../policy/duration.js";
import type { Invocation, Target } from "../policy/types.js";
import type { ShellKeeping } from "../runtime/carried-cwd.js";
import { MAX_ENV_BYTES, MAX_VARIABLES } from "../runtime/carried-env.js";
import type { CheckedFile } from "../runtime/files/types.js";
import type { Input } from "../runtime/input.js";
import type { Earlier } from "../workspace/checkpoints.js";
import type { UndoRequest } from "../workspace/undo.js";
import { checkFile, isDeep } from "./file-request.js";
import type { FileRequest } from "./file-types.js";
import { BY_HOST, ENTRY_ID, ONE_OUTPUT, PATIENCE, SHELL_KEEPING, TASK } from "./symbols.js";
import type { Request } from "./types.js";

const MAX_WORDS: number = 4096;
/** Linux's own limit on one argument or variable. */
const MAX_WORD_BYTES: number = 128 * 1024 - 1;
const MAX_ARGV_BYTES: number = 1024 * 1024;
const MAX_COMMAND_BYTES: number = 4 * 1024 * 1024;
const MAX_OWNER_BYTES: number = 256;
const DEFAULT_OUTPUT_BYTES: number = 1024 * 1024;
const MAX_OUTPUT_BYTES: number = 256 * 1024 * 1024;
/** A job's input is handed to its keeper whole, and its captured output is kept on disk. */
const MAX_JOB_BYTES: number = 16 * 1024 * 1024;
const FILE_TIMEOUT_MS: number = 120_000;
const FILE_COMPLAINT_BYTES: number = 1024 * 1024;
const MAX_TERMINAL_CELLS: number = 65_535;
const DEFAULT_TERMINAL: TerminalSize = { columns: 80, rows: 24 };

const FIELDS: readonly (keyof Request)[] = [
  ...(["argv", "command", "owner", "target", "cwd", "env", "stdin"] as const),
  ...([
    "timeoutMs",
    "signal",
    "wait",
    "background",
    "pty",
    "carryCwd",
    "carryEnv",
    "maxOutputBytes",
  ] as const),
];

export type Method = "check" | "propose" | "run" | "start" | "undo" | "file";

export type HostFileRequest = FileRequest & {
  readonly [BY_HOST]?: CheckedRequest["byHost"];
  readonly [ENTRY_ID]?: string;
};
export type PatientRequest = Request & {
  readonly [ONE_OUTPUT]?: boolean;
  readonly [ENTRY_ID]?: string;
  readonly [TASK]?: boolean;
  readonly [PATIENCE]?: number;
  readonly [SHELL_KEEPING]?: ShellKeeping | undefined;
};

/** A request within bounds. It shares no array or table with its caller, who could change one later. */
export interface CheckedRequest {
  readonly id?: string | undefined;
  readonly invocation: Invocation;
  readonly undo?: UndoRequest;
  readonly file?: CheckedFile;
  readonly byHost?: { readonly earlier?: Earlier | undefined } | undefined;
  readonly owner: string | null;
  readonly target: Target;
  readonly cwd: string | undefined;
  readonly env: Readonly<Record<string, string>>;
  readonly stdin: Input;
  readonly timeoutMs: number | null;
  readonly signal: AbortSignal | undefined;
  readonly wait: boolean;
  readonly patienceMs: number | undefined;
  readonly background: boolean;
  readonly carryCwd: boolean;
  readonly carryEnv: boolean;
  readonly shellKeeping: ShellKeeping | undefined;
  readonly pty: TerminalSize | null;
  readonly oneOutput: boolean;
  readonly isTask?: boolean;
  readonly maxOutputBytes: number;
}

const expect: Expectations = new Expectations("invalid-request");

export function checkRequest(
  request: PatientRequest | FileRequest,
  method: Method = "check",
): CheckedRequest {
  const mayBeFile = method === "check" || method === "propose" || method === "file";
  return mayBeFile && Object(request).operation !== undefined
    ? checkFileRequest(request as FileRequest, method)
    : checkCommand(request, method);
}

function checkCommand(request: PatientRequest, method: Method): CheckedRequest {
  expect.fields(request, "request", FIELDS);
  const { owner, target = "sandbox", cwd, timeoutMs, signal, wait, background } = request;
  const { maxOutputBytes = DEFAULT_OUTPUT_BYTES } = request;
  if (owner !== undefined) checkOwner(owner);
  expect.that(target === "sandbox" || target === "host", "target", '"sandbox" or "host"', target);
  if (cwd !== undefined) expect.text(cwd, "cwd", MAX_PATH_BYTES);
  if (timeoutMs !== undefined) expect.integer(timeoutMs, "timeoutMs", 1, MAX_DURATION_MS);
  expect.signal(signal);
  expect.flag(wait, "wait");
  expect.flag(request.carryCwd, "carryCwd");
  expect.flag(request.carryEnv, "carryEnv");
  expect.flag(background, "background");
  if (background && request.stdin instanceof Readable) {
    throw expect.error("stdin: a background job outlives a stream. Pass text, or true and then use send().");
  }
  expect.integer(maxOutputBytes, "maxOutputBytes", 0, background ? MAX_JOB_BYTES : MAX_OUTPUT_BYTES);
  const stdin = checkStdin(request.stdin);
  if (background && Buffer.isBuffer(stdin))
    expect.integer(stdin.length, "the number of bytes in a job's stdin", 0, MAX_JOB_BYTES);
  if (method === "run" && stdin === "handle" && !background)
    throw expect.error("stdin: true needs start() or background.");
  const pty = checkPty(request.pty);
  // A terminal is there to be typed into. A job's input is recorded, and has to be asked for.
  const isTyped = method === "start" && pty !== null && stdin === null && !background;
  return {
    id: request[ENTRY_ID],
    invocation: checkInvocation(request),
    owner: owner ?? null,
    target,
    cwd,
    env: checkEnv(request.env),
    stdin: isTyped ? "handle" : stdin,
    timeoutMs: timeoutMs ?? null,
    signal,
    wait: wait === true && method !== "propose",
    patienceMs: request[PATIENCE],
    background: background ?? false,
    carryCwd: owner !== undefined && request.carryCwd === true,
    carryEnv: owner !== undefined && request.carryEnv === true,
    shellKeeping: request[SHELL_KEEPING],
    pty,
    oneOutput: request[ONE_OUTPUT] === true && request.command !== undefined,
    isTask: request[TASK] === true,
    maxOutputBytes,
  };
}

/** Sallyport itself carries an undo out, on the host. Its words are there for whoever reads the journal. */
export function checkUndo(undo: UndoRequest): CheckedRequest {
  checkId(undo.id);
  const argv = ["sallyport", "undo", undo.id];
  if (undo.skipsChanged) argv.push("--skip-changed");
  if (undo.by !== undefined) argv.push("--by", undo.by);
  return { ...checkRequest({ argv, target: "host" }), undo };
}

/** Its words too are for whoever reads the journal. They hold nothing of a file's content. */
function checkFileRequest(request: HostFileRequest, method: Method): CheckedRequest {
  const file = checkFile(request);
  const { owner, signal, timeoutMs = FILE_TIMEOUT_MS } = request;
  const argv = [
    "sallyport",
    "files",
    file.operation,
    file.path,
    ...("pattern" in file ? [file.pattern] : []),
    ...(isDeep(file) ? ["--recursive"] : []),
  ];
  const command = {
    argv,
    owner,
    signal,
    timeoutMs,
    [PATIENCE]: timeoutMs,
    [ENTRY_ID]: request[ENTRY_ID],
    maxOutputBytes: FILE_COMPLAINT_BYTES,
  };
  const byHost = request[BY_HOST];
  return { ...checkCommand(command, method), stdin: byHost ? null : "handle", file, byHost };
}

export function checkId(id: unknown): asserts id is string {
  expect.text(id, "id", MAX_OWNER_BYTES);
}

export function checkOwner(owner: unknown): asserts owner is string {
  expect.text(owner, "owner", MAX_OWNER_BYTES);
  expect.that(
    /^[^\p{Cc}\p{Bidi_Control}]+$/u.test(owner),
    "owner",
    "a name without control characters",
    owner,
  );
}

function checkPty(pty: Request["pty"]): TerminalSize | null {
  if (pty === undefined || pty === false) return null;
  return pty === true ? DEFAULT_TERMINAL : checkSize(pty, "pty");
}

export function checkSize(size: TerminalSize, field: string = "size"): TerminalSize {
  expect.fields(size, field, ["columns", "rows"]);
  const { columns, rows } = size;
  expect.integer(columns, `${field}.columns`, 1, MAX_TERMINAL_CELLS);
  expect.integer(rows, `${field}.rows`, 1, MAX_TERMINAL_CELLS);
  return { columns, rows };
}

function checkInvocation({ argv, command }: Request): Invocation {
  if ((argv === undefined) === (command === undefined)) {
    throw expect.error(
      `request: expected either argv or command, got ${argv === undefined ? "neither" : "both"}.`,
    );
  }
  if (argv === undefined) {
    expect.text(command, "command", MAX_COMMAND_BYTES);
    if (command.trim() === "") throw expect.error("command: expected bash text, but it is empty.");
    return { command };
  }
  const isList = Array.isArray(argv) && argv.length > 0 && argv.length <= MAX_WORDS;
  expect.that(isList, "argv", `an array of 1 to ${MAX_WORDS} strings`, argv);
  const words = [...argv];
  for (const [index, word] of words.entries()) expect.text(word, `argv[${index}]`, MAX_WORD_BYTES);
  expect.that(words[0] !== "", "argv[0]", "a program", words[0]);
  expect.text(words.join(" "), "argv", MAX_ARGV_BYTES);
  return { argv: words };
}

function checkEnv(env: Request["env"] = {}): Record<string, string> {
  const isTable = typeof env === "object" && env !== null && !(Symbol.iterator in env);
  expect.that(isTable, "env", "an object of strings", env);
  const variables = Object.entries(env).filter((pair): pair is [string, string] => pair[1] !== undefined);
  expect.integer(variables.length, "the number of variables in env", 0, MAX_VARIABLES);
  for (const [name, value] of variables) {
    expect.that(/^[!-<>-~]{1,256}$/.test(name), "env", "names in ASCII, without blanks or =", name);
    expect.text(value, `env.${name}`, MAX_WORD_BYTES - name.length - 1);
  }
  expect.text(variables.flat().join(" "), "env", MAX_ENV_BYTES);
  return Object.fromEntries(variables);
}

function checkStdin(stdin: Request["stdin"]): CheckedRequest["stdin"] {
  if (stdin === undefined) return null;
  if (stdin === true) return "handle";
  if (typeof stdin === "string" || stdin instanceof Uint8Array) return Buffer.from(stdin);
  expect.that(stdin instanceof Readable, "stdin", "a string, bytes, a Readable or true", stdin);
  return stdin;
}
