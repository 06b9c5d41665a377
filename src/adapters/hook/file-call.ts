// A file tool takes one of two ways. Where the host has what the sandbox has, the tool acts on the real path, so that the
// user's rules and prompts stay as they are, and the gate records it afterwards. Anywhere else the tool gets a private
// copy, and the gate does the operation in the sandbox.
import { mkdirSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { orNull } from "../../errors.js";
import type { OpenGate } from "../../gate/gate.js";
import type { HostFileRequest } from "../../gate/request.js";
import { BY_HOST, HOST_ACCESS } from "../../gate/symbols.js";
import type { Gate } from "../../gate/types.js";
import { isWithinAny } from "../../paths.js";
import { printable } from "../../printable.js";
import { type FileResult, MAX_FILE_BYTES, type ReadResult } from "../../runtime/files/types.js";
import { askRules } from "./ask-rules.js";
import { type Answer, denial, type Fields } from "./event.js";
import { type FileUse, grepWithout, linesOf } from "./file-tools.js";
import { SECRET_RULES } from "./install.js";
import { allowed, asked, type Call, grant, type Verdict } from "./verdict.js";

const NOT_READ_AS_TEXT: RegExp = /\.(png|jpe?g|gif|webp|pdf|ipynb)$/i;
/** Edit will not write an empty private copy, so this stands for no text. */
const DELETION: string = "[Sallyport: the old text is deleted]";
const NOT_EDITABLE: string =
  "Only the sandbox has this file, so Edit cannot find it. Change it with Write or Bash.";

/** What is left to do once the tool has run. */
export interface Pending {
  readonly request: HostFileRequest;
  /** Absent if the tool wrote a private copy. */
  readonly byHost?: HostFileRequest[typeof BY_HOST];
  readonly withheld: readonly string[];
  readonly approval: string | undefined;
}

export function pendingKey({ tool_use_id }: Fields): string {
  return `call ${tool_use_id}`;
}

export async function beforeFileTool(call: Call, use: FileUse): Promise<Answer> {
  const { gate, event, notes } = call;
  const request = { ...use.request, owner: call.session.owner };
  const { decision, message } = await gate.check(request);
  // Only a request that is sent is recorded. Should this one be admitted after all, it does nothing.
  if (decision === "deny") return refusal(await send(gate, { ...request, [BY_HOST]: {} }));
  const access = await (gate as OpenGate)[HOST_ACCESS](request);
  const tool = event.tool_name;
  const isRaced = access.mayBeRaced === true && isUnguarded(call, request.path);
  const { withheld, earlier } = access;
  const isSame = access.isSame && !isRaced;
  if (!isSame && tool === "Read") return readCopy(call, request, decision === "ask" ? message : null);
  if (!isSame && tool !== "Write" && tool !== "Edit")
    return denial(
      `${tool} cannot be used ${isRaced ? "while a command is running" : "on this path, which is not the same in the sandbox"}. Use the Bash tool.`,
    );

  const isLarge = (orNull(() => statSync(request.path).size) ?? 0) > MAX_FILE_BYTES / 2;
  const ranged = tool === "Read" && isLarge ? { ...request, ...linesOf(event.tool_input) } : request;
  const byHost = isSame ? { earlier } : undefined;
  const updatedInput = isSame
    ? withheld.length > 0 && tool === "Grep"
      ? grepWithout(event.tool_input, withheld)
      : undefined
    : {
        ...event.tool_input,
        file_path: copyPath(call, request.path),
        ...(tool === "Edit" && { old_string: "", new_string: event.tool_input.new_string || DELETION }),
      };
  const { answer, approval }: Verdict =
    decision === "ask"
      ? await asked(call, tool === "Read" ? ranged : { ...request, [BY_HOST]: byHost }, message)
      : isSame
        ? allowed(call)
        : { answer: forCopy(call, "Edit", request.path) };
  if (answer.permissionDecision === "deny") return answer;
  notes.write<Pending>(pendingKey(event), { request: ranged, byHost, withheld, approval });
  return { ...answer, updatedInput };
}

/**
 * Claude Code follows links itself, and asks before it leaves its folders, unless its prompts are off. Then nothing
 * would stop a link that was swapped after our check, except for text that is read, which is compared afterwards.
 */
function isUnguarded({ autoAllows, event }: Call, path: string): boolean {
  const isText = event.tool_name === "Read" && !NOT_READ_AS_TEXT.test(path);
  return !isText && (autoAllows || event.permission_mode === "bypassPermissions");
}

/** The tool has run, so whoever was asked has said yes. */
export async function afterFileTool({ gate, event }: Call, pending: Pending): Promise<Answer> {
  const { request, byHost, withheld, approval } = pending;
  if (approval !== undefined) await grant(gate, approval);
  const response: Fields = Object(event.tool_response);
  if (event.tool_name === "Read") return verifiedRead(await send(gate, request), response);

  // The person may have amended the text at the prompt.
  const { content, new_string: shown } = event.tool_input;
  const new_string = shown === DELETION ? "" : shown;
  const text = request.operation === "write" ? { content: content ?? new_string } : { newText: new_string };
  const result = await send(
    gate,
    (byHost ? { ...request, [BY_HOST]: byHost } : { ...request, ...text }) as HostFileRequest,
  );
  const notices = result.notices.map(({ message }) => message);
  if (byHost === undefined) {
    const isPrivate =
      result.status === "done" &&
      /^\/(tmp|sallyport)\//.test(`${request.path}`) &&
      orNull(() => realpathSync(`${request.path}`)) === null;
    const lines =
      result.status === "done"
        ? [...notices, ...(isPrivate ? [NOT_EDITABLE] : [])]
        : [`The file is NOT as the tool's result says. ${result.message}`];
    return {
      updatedToolOutput: { ...response, filePath: request.path },
      additionalContext: lines.join("\n") || undefined,
    };
  }
  return {
    updatedToolOutput:
      event.tool_name === "Glob" ? listWithout(response, event.cwd, `${request.path}`, withheld) : undefined,
    additionalContext: notices.join("\n") || undefined,
    forPerson:
      result.status === "done"
        ? undefined
        : `${event.tool_name} has run, but could not be recorded as done. ${result.message}`,
  };
}

/** Claude Code says this from the host's file, before any hook. */
export function isFailedGuess({ tool_name, tool_response }: Fields): boolean {
  return (
    tool_name === "Edit" &&
    /^<tool_use_error>(String to replace not found|Found \d+ matches)/.test(`${tool_response}`)
  );
}

/** A model could learn a hidden file guess by guess, so the turn ends before it hears of the first. */
export async function afterGuesses(gate: Gate, owner: string, paths: readonly string[]): Promise<Answer> {
  for (const path of new Set(paths)) {
    const request = { operation: "read", owner, path } as const;
    if (
      (await gate.check(request)).decision !== "deny" &&
      (await (gate as OpenGate)[HOST_ACCESS](request)).isSame
    )
      continue;
    const file = printable(JSON.stringify(path));
    return {
      endsTurn: true,
      forPerson: `Edit compared the model's text with ${file}, which the model may not read. Add an ask rule for reading it to Claude Code's settings.`,
    };
  }
  return {};
}

async function readCopy(call: Call, request: FileUse["request"], question: string | null): Promise<Answer> {
  // The copy is made before any prompt, so the approval must be there already.
  if (question !== null) return (await asked({ ...call, mayPrompt: false }, request, question)).answer;
  const result: ReadResult<Buffer> = await send(call.gate, request);
  if (result.status !== "done" || result.content === undefined) return refusal(result);
  const file_path = copyPath(call, request.path);
  writeFileSync(file_path, result.content, { mode: 0o600 });
  return { ...forCopy(call, "Read", request.path), updatedInput: { ...call.event.tool_input, file_path } };
}

/** Claude Code applies the user's ask rules to the copy's path, so any that could have been meant has to ask. */
function forCopy(call: Call, tool: "Read" | "Edit", path: string): Answer {
  const rules = askRules(call.session.project);
  if (!rules.some((rule) => `${rule}`.startsWith(`${tool}(`) && !SECRET_RULES.includes(`${rule}`)))
    return allowed(call).answer;
  return {
    permissionDecision: "ask",
    permissionDecisionReason: `Sallyport: this stands for ${JSON.stringify(path)}.`,
  };
}

/** A command may have swapped a link since the check. The model gets only what the sandbox reads there. */
function verifiedRead(result: ReadResult<Buffer>, response: Fields): Answer {
  const file: Fields = Object(response.file);
  const replaced = (content: string): Answer => ({
    updatedToolOutput: {
      type: "text",
      file: { filePath: file.filePath, content, numLines: 1, startLine: 1, totalLines: 1 },
    },
  });
  // It was opened in the sandbox, at least.
  if (result.code === "file-too-large" && response.type !== "text") return {};
  if (result.status !== "done") return replaced(`Sallyport withholds this file. ${result.message}`);
  if (response.type !== "text") return {};
  // Read knows no other encodings.
  const seen = (result.content ?? Buffer.alloc(0))
    .toString(result.content?.toString("hex", 0, 2) === "fffe" ? "utf16le" : "utf8")
    .replaceAll("\r", "");
  return seen.includes(`${file.content}`.replaceAll("\r", ""))
    ? {}
    : replaced("The file changed while it was read. Read it again.");
}

function listWithout(
  response: Fields,
  cwd: string,
  folder: string,
  withheld: readonly string[],
): Fields | undefined {
  const hidden = [folder, orNull(() => realpathSync(folder)) ?? folder].flatMap((top) =>
    withheld.map((path) => join(top, path)),
  );
  const all: string[] = Array.isArray(response.filenames) ? response.filenames : [];
  const filenames = all.filter((name) => !isWithinAny(resolve(cwd, name), hidden));
  return filenames.length === all.length ? undefined : { ...response, filenames, numFiles: filenames.length };
}

/** Claude Code knows an image or a notebook by its name. */
function copyPath({ notes, event }: Call, path: string): string {
  const folder = notes.folderOf(pendingKey(event));
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return join(folder, basename(path));
}

function send(gate: Gate, { operation, ...request }: HostFileRequest): Promise<FileResult> {
  return gate.files[operation](request as never);
}

function refusal({ status, message = "Send this again.", remedy }: FileResult): Answer {
  return status === "refused" ? denial(`Refused: ${message}`, remedy) : denial(message);
}
