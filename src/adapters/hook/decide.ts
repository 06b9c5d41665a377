import { randomUUID } from "node:crypto";
import type { Gate } from "../../gate/types.js";
import { sha256 } from "../../policy/digest.js";
import { textOf } from "../core/reply.js";
import { replyTo, requestOf } from "./exec.js";
import type { BashCall } from "./input.js";
import { pageAskedBy } from "./kept-output.js";
import { lineFor, type Setup } from "./rewrite.js";

/** In any other mode, Claude Code may answer its own prompt. */
const PROMPTING_MODES: readonly unknown[] = ["default", "acceptEdits"];
/** Our time limit must come first, so that the command is ended in order and its output is not lost. */
const GRACE_MS: number = 10_000;

export interface HookOutput {
  /** Shown to the person, and not to the model. */
  readonly systemMessage?: string | undefined;
  readonly hookSpecificOutput: {
    readonly hookEventName: "PreToolUse";
    readonly permissionDecision: "allow" | "ask" | "deny";
    /** The model sees that of a `deny`, and the person the others. */
    readonly permissionDecisionReason: string;
    readonly updatedInput?: Readonly<Record<string, unknown>>;
  };
}

/** Text that looks rewritten already gets no special treatment: it is judged, and runs in the sandbox. */
export async function decideCall(
  gate: Gate,
  setup: Setup,
  call: BashCall,
  mayPrompt: boolean,
): Promise<HookOutput> {
  const { command, timeoutMs, permissionMode } = call;
  const page = pageAskedBy(command);
  if (page !== null) return rewritten("allow", "Reads kept output.", call, lineFor(setup, "page", page));

  const request = requestOf(setup.owner, call);
  const flags = { "timeout-ms": timeoutMs, command };
  const line = lineFor(setup, "exec", flags);
  const { decision, message } = await gate.check(request);
  // In plan mode, a hook's allow would override Claude Code's own block on commands.
  if (decision === "allow")
    return rewritten(permissionMode === "plan" ? "ask" : "allow", message, call, line);
  if (decision === "deny") {
    // Only a run records a refusal. Should it be admitted after all, it must not run a second time.
    const result = await gate.run(request);
    const text = textOf(replyTo(setup, result));
    return result.status === "refused"
      ? denial(text, result.remedy)
      : denial(`Sallyport has run this itself:\n${text}`);
  }

  const isPrompted = mayPrompt && PROMPTING_MODES.includes(permissionMode);
  // Without a prompt, a retry has the same reference, and so finds its pending approval.
  const reference = isPrompted ? randomUUID() : sha256(JSON.stringify(request));
  const approval = await gate.propose(request, reference);
  if (approval === null) return denial(`Refused: ${message}`, "See `sallyport approvals`.");
  if (!isPrompted) {
    const next = `Run \`sallyport approve ${approval.id}\`, then have the same command sent again.`;
    return denial(`Refused: ${message}`, `${next}\n${approval.text}`);
  }
  // Only a yes at the prompt runs this line, and so only a yes passes the id on.
  const approved = lineFor(setup, "exec", { approved: approval.id, ...flags });
  return rewritten("ask", `Sallyport: this command needs your approval.\n${approval.text}`, call, approved);
}

export function denial(forModel: string, forPerson?: string): HookOutput {
  return {
    systemMessage: forPerson && `Sallyport: ${forPerson}`,
    hookSpecificOutput: {
      hookEventName: "PreToolUse",
      permissionDecision: "deny",
      permissionDecisionReason: forModel,
    },
  };
}

/** Only these fields are passed on, so that no other input from the model reaches the tool. */
function rewritten(
  permissionDecision: "allow" | "ask",
  permissionDecisionReason: string,
  { timeoutMs, description }: BashCall,
  command: string,
): HookOutput {
  const timing = timeoutMs === undefined ? { run_in_background: true } : { timeout: timeoutMs + GRACE_MS };
  const updatedInput = { command, description, ...timing };
  return {
    hookSpecificOutput: {
      hookEventName: "PreToolUse",
      permissionDecision,
      permissionDecisionReason,
      updatedInput,
    },
  };
}
