// A command is decided at the hook, and run by the shell prefix. A ticket carries what the first knows to the second.
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import type { PatientRequest } from "../../gate/request.js";
import { ONE_OUTPUT, PATIENCE, SHELL_KEEPING, TASK } from "../../gate/symbols.js";
import type { OwnShell } from "../../runtime/carried-cwd.js";
import { type Answer, denial, expect, type Fields } from "./event.js";
import type { Notes } from "./notes.js";
import { shortenedForShell } from "./shell-line.js";
import { allowed, asked, type Call } from "./verdict.js";

const MAX_COMMAND_BYTES: number = 1024 * 1024;
/** Claude Code reports a background task as started before its shell has taken the ticket. */
const START_PATIENCE_MS: number = 10_000;
/** Claude Code sends calls side by side, also where the policy lets an owner run only one. */
const TURN_PATIENCE_MS: number = 60_000;
const POLL_MS: number = 20;

/** A skill's inline command raises no event, and so has only its text. */
export interface Ticket {
  readonly command: string;
  /** The id of its tool call. */
  readonly call?: unknown;
  /** Whose exports it starts with: a subagent has its own. */
  readonly agent?: unknown;
  /** It runs in the foreground, and so hands its exports on. */
  readonly isFollowed?: boolean;
  readonly approval?: string | undefined;
}

/** Both steps must ask for the same, or a grant would not cover it. Claude Code keeps the folder and the time limit. */
export function requestOf(owner: string, { command, isFollowed }: Ticket, shell: OwnShell): PatientRequest {
  return {
    owner,
    command,
    carryCwd: true,
    carryEnv: true,
    [SHELL_KEEPING]: shell,
    [ONE_OUTPUT]: true,
    [TASK]: isFollowed === false,
    [PATIENCE]: TURN_PATIENCE_MS,
  };
}

/** The folder and the exports that a command starts with. The gate changes them as the command ends. */
export function shellOf(notes: Notes, { agent }: Ticket, cwd: string): OwnShell {
  return { path: cwd, exports: notes.read(`exports of ${agent}`) ?? {} };
}

export function keepExports(notes: Notes, { agent, isFollowed }: Ticket, { exports }: OwnShell): void {
  if (isFollowed) notes.write(`exports of ${agent}`, exports);
}

/** The text stays the model's wherever it can, so that the user's own rules judge it. */
export async function beforeCommand(call: Call): Promise<Answer> {
  const { event, gate, notes, session } = call;
  const { command } = event.tool_input;
  expect.text(command, "command", MAX_COMMAND_BYTES);
  // Claude Code then goes back to a folder that exists, and the shell prefix decides.
  if (!existsSync(event.cwd)) return {};
  const ticket = { command, agent: event.agent_id, isFollowed: !isBackground(event) };
  const request = requestOf(session.owner, ticket, shellOf(notes, ticket, event.cwd));
  const { decision, message } = await gate.check(request);
  if (decision === "deny") {
    // Only a run records a refusal. Should it be admitted after all, it must not run a second time.
    const result = await gate.run(request);
    return result.status === "refused"
      ? denial(`Refused: ${result.message}`, result.remedy)
      : denial(`Sallyport has run this itself:\n${result.stdout}`);
  }
  const { answer, approval } = decision === "allow" ? allowed(call) : await asked(call, request, message);
  if (answer.permissionDecision === "deny") return answer;

  // A mark tells this call from another of the same text. With an approval, only a yes at the prompt sends it to the
  // shell: the model cannot know it until the ticket is gone.
  const plain = shortenedForShell(command);
  const issued: Ticket = { ...ticket, call: event.tool_use_id, approval };
  const isPlain = approval === undefined && notes.add(keyOf(event.cwd, plain), issued);
  const sent = isPlain ? plain : `${plain}\n# sallyport ${randomBytes(12).toString("hex")}`;
  if (!isPlain) notes.write(keyOf(event.cwd, sent), issued);
  notes.write(`ticket of ${event.tool_use_id}`, keyOf(event.cwd, sent));
  return sent === command ? answer : { ...answer, updatedInput: { ...event.tool_input, command: sent } };
}

export function takeTicket(notes: Notes, cwd: string, sent: string): Ticket {
  return notes.take<Ticket>(keyOf(cwd, sent)) ?? { command: sent };
}

/** For a ticket that was taken. Does the work of `voidTicket`, and says whether that was still to come. */
export function closeTicket(notes: Notes, { call }: Ticket): boolean {
  return call !== undefined && notes.take(`ticket of ${call}`) !== null;
}

/** Call it once the call is over, and before the model hears of it. */
export async function voidTicket(notes: Notes, call: Fields): Promise<void> {
  const key = notes.take<string>(`ticket of ${call.tool_use_id}`);
  if (key === null) return;
  const hasStarted = /^(Command running in background|Monitor started)/.test(`${call.tool_response}`);
  const deadlineMs = performance.now() + (hasStarted ? START_PATIENCE_MS : 0);
  // Once it is taken, another call may have the key.
  const isUnused = (): boolean => notes.read<Ticket>(key)?.call === call.tool_use_id;
  while (performance.now() < deadlineMs && isUnused()) await setTimeout(POLL_MS);
  if (isUnused()) notes.remove(key);
}

function isBackground({ tool_name, tool_input }: Call["event"]): boolean {
  return tool_name === "Monitor" || tool_input.run_in_background === true;
}

function keyOf(cwd: string, sent: string): string {
  return `ticket ${cwd}\0${sent}`;
}
