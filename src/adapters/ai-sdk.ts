import { isDeepStrictEqual } from "node:util";
import type { ModelMessage, Tool } from "ai";
import { z } from "zod";
import type { Gate } from "../gate/types.js";
import { answersIn } from "./ai-sdk-answers.js";
import { answerTo, COMMAND, jobTools, TIMEOUT } from "./core/job-tools.js";
import { textOf } from "./core/reply.js";
import { type AdapterOptions, type Call, Toolbox } from "./core/toolbox.js";

export type { AdapterOptions };

interface Context {
  readonly toolCallId: string;
  readonly messages: readonly ModelMessage[];
}

type ApprovalStatus = { type: "user-approval"; reason?: string } | undefined;

/** Spread it into `generateText`, `streamText` or an agent's settings. */
export interface SallyportTools {
  readonly tools: Record<string, Tool>;
  /** Version 7 reads this, and version 6 the tool's own `needsApproval`. */
  readonly toolApproval: { readonly bash: (input: Call, context: Context) => Promise<ApprovalStatus> };
  /** Records rejections, which the SDK does not report to a tool. */
  readonly prepareStep: (step: Pick<Context, "messages">) => Promise<undefined>;
}

const CALL: z.ZodType<Call> = z.strictObject({
  command: COMMAND,
  background: z.boolean().optional().describe("Start it as a job, and return at once."),
  timeoutMs: TIMEOUT,
});

export function sallyportTools(gate: Gate, options: AdapterOptions): SallyportTools {
  const toolbox = new Toolbox(gate, options);

  async function statusOf(call: Call, context: Context): Promise<ApprovalStatus> {
    // The SDK asks again on resuming, and version 6 drops an approved call that says it needs no approval.
    if (isApproved(call, context)) return { type: "user-approval" };
    // `execute` meets the same error, and explains it.
    const asked = await toolbox.propose(call, context.toolCallId).catch(() => null);
    return asked === null ? undefined : { type: "user-approval", reason: asked.text };
  }

  const bash: Tool<Call, string> = {
    description: "Run a bash command in a sandbox. The working folder carries over; variables do not.",
    inputSchema: CALL,
    needsApproval: async (call, context) => (await statusOf(call, context)) !== undefined,
    execute: (input, context) =>
      answerTo(toolbox, CALL, input, async (call) =>
        textOf(
          await (isApproved(input, context)
            ? toolbox.runApproved(call, context.toolCallId, context.abortSignal)
            : toolbox.run(call, context.abortSignal)),
        ),
      ),
  };
  const others = jobTools(toolbox).map(({ name, description, schema, run }): [string, Tool] => [
    name,
    { description, inputSchema: schema, execute: (input, { abortSignal }) => run(input, abortSignal) },
  ]);
  return {
    tools: { bash, ...Object.fromEntries(others) },
    toolApproval: { bash: statusOf },
    async prepareStep({ messages }): Promise<undefined> {
      const answers = answersIn(messages);
      if ([...answers.values()].every((answered) => answered.isApproved)) return;
      await toolbox.recordRejections((id, { command }) => {
        const answered = answers.get(id);
        return answered?.isApproved === false && CALL.safeParse(answered.input).data?.command === command;
      });
    },
  };
}

/** A call to `execute` proves no approval: a host's own `toolApproval`, or a direct call, skips the person. */
function isApproved(call: Call, { toolCallId, messages }: Context): boolean {
  const answered = answersIn(messages).get(toolCallId);
  return answered?.isApproved === true && !answered.isDone && isDeepStrictEqual(answered.input, call);
}
