import {
  type Agent,
  type AgentOutputType,
  type RunContext,
  type Shell,
  type ShellAction,
  type ShellResult,
  shellTool,
  type Tool,
  tool,
} from "@openai/agents";
import { z } from "zod";
import { expect } from "../expect.js";
import type { Gate } from "../gate/types.js";
import { answerTo, jobTools, type PlainTool, START_JOB } from "./core/job-tools.js";
import { textOf } from "./core/reply.js";
import { type AdapterOptions, Toolbox } from "./core/toolbox.js";
import { callIdOf, proposeBatch, referenceOf, runBatch } from "./openai-agents-batch.js";

export type { AdapterOptions };

export interface ShellOptions extends AdapterOptions {
  /** Ends the running command. Give the run's own: the SDK hands a shell none. */
  readonly signal?: AbortSignal | undefined;
}

export interface SallyportShell extends Shell {
  /** Gives an agent the shell and job tools, and lets the shell see its approvals. A clone needs it too. */
  attach<Context, Output extends AgentOutputType>(agent: Agent<Context, Output>): Agent<Context, Output>;
}

const SHELL: string = "shell";

export function sallyportShell(gate: Gate, options: ShellOptions): SallyportShell {
  const toolbox = new Toolbox(gate, options, ["signal"]);
  const { signal } = options;
  expect.signal(signal);
  // `run` gets only the action. The event before it carries the same object, with the call's id.
  const approved = new WeakMap<ShellAction, string>();
  const shell: SallyportShell = {
    async run(action): Promise<ShellResult> {
      const approvedId = approved.get(action) ?? null;
      approved.delete(action);
      return { output: await runBatch(toolbox, action, approvedId, signal) };
    },
    attach(agent): typeof agent {
      agent.tools = [...new Set([...agent.tools, ...(tools as typeof agent.tools)])];
      agent.on("agent_tool_start", (context, _tool, { toolCall }) => {
        if (toolCall.type === "shell_call" && answerIn(context, SHELL, toolCall.callId) === true)
          approved.set(toolCall.action, toolCall.callId);
      });
      return agent;
    },
  };
  const tools: Tool[] = [
    shellTool({
      name: SHELL,
      shell,
      needsApproval: (_context, action, callId = "") => proposeBatch(toolbox, action, callId, signal),
    }),
    startJob(toolbox, signal),
    ...jobTools(toolbox).map((plain) =>
      tool({
        ...declared(plain),
        execute: (input: unknown, _context, details) => plain.run(input, details?.signal),
      }),
    ),
  ];
  return shell;
}

function startJob(toolbox: Toolbox, runSignal: AbortSignal | undefined): Tool {
  const { name, schema } = START_JOB;
  return tool({
    ...declared(START_JOB),
    // The SDK tells no tool of a rejection. This is the one hook that it awaits on every turn.
    isEnabled: async ({ runContext }) => {
      await toolbox.recordRejections(
        (reference) =>
          answerIn(runContext, reference.endsWith("#job") ? name : SHELL, callIdOf(reference)) === false,
      );
      return true;
    },
    needsApproval: async (_context, input: unknown, callId = "") => {
      const { data } = schema.safeParse(input);
      if (data === undefined) return false;
      const call = { ...data, background: true };
      return (await toolbox.propose(call, referenceOf(callId, "job"), runSignal).catch(() => null)) !== null;
    },
    execute: (input: unknown, context, details) =>
      answerTo(toolbox, schema, input, async ({ command }) => {
        const call = { command, background: true };
        const callId = details?.toolCall?.callId;
        const signal = details?.signal;
        const isApproved = context && callId !== undefined && answerIn(context, name, callId) === true;
        return textOf(
          await (isApproved
            ? toolbox.runApproved(call, referenceOf(callId, "job"), signal)
            : toolbox.run(call, signal)),
        );
      }),
  });
}

function answerIn(context: RunContext, toolName: string, callId: string): boolean | undefined {
  return context.isToolApproved({ toolName, callId });
}

interface Declared extends Pick<PlainTool, "name" | "description"> {
  readonly strict: false;
  readonly parameters: {
    type: "object";
    properties: Record<string, never>;
    required: string[];
    additionalProperties: true;
  };
}

/** Strict mode has no optional fields. The input is checked against the same schema when the tool runs. */
function declared({ name, description, schema }: Omit<PlainTool, "run">): Declared {
  const { properties, required = [] } = z.toJSONSchema(schema);
  return {
    name,
    description,
    strict: false,
    parameters: {
      type: "object",
      properties: properties as Record<string, never>,
      required,
      additionalProperties: true,
    },
  };
}
