import { getConfig, getCurrentTaskInput, interrupt, isGraphInterrupt } from "@langchain/langgraph";
import type { Approval } from "../../store/approvals.js";

interface ToolCall {
  readonly name: string;
  readonly args: unknown;
}

/** When each answer that named no interrupt was last used, by thread. */
const usedAtMs: WeakMap<object, Map<unknown, number>> = new WeakMap();

/**
 * One operation's dealings with a person. LangGraph resumes by running the tool again from its start, and
 * hands out answers by position, so an operation interrupts at most once.
 */
export class Review {
  readonly #call: ToolCall | undefined;
  /** `null` where the run cannot be paused. */
  readonly reference: string | null = null;
  #answer: boolean | null = null;

  /** It pauses only a call of one of `tools`. Elsewhere, running again could repeat what has been done. */
  constructor(tools: readonly string[]) {
    const { thread_id: thread, checkpoint_ns: task } = getConfig()?.configurable ?? {};
    if (thread === undefined || typeof task !== "string") return;
    this.#call = getCurrentTaskInput<{ lg_tool_call?: ToolCall } | undefined>()?.lg_tool_call;
    if (this.#call && tools.includes(this.#call.name)) this.reference = task;
  }

  /** Whether the person approved, or `null` if nobody can be asked. It throws LangGraph's interrupt while one is awaited. */
  ask(asked: Approval, wasStored: boolean): boolean | null {
    if (this.#answer !== null) return this.#answer;
    const { name, args } = this.#call ?? {};
    const { thread_id: thread, __pregel_scratchpad: pad } = getConfig()?.configurable ?? {};
    const unnamed: unknown = pad?.nullResume;
    let response: { decisions?: { type?: unknown }[] } | null;
    try {
      // The request and response of LangChain's own human-in-the-loop middleware.
      response = interrupt({
        actionRequests: [{ name, args, description: asked.text }],
        reviewConfigs: [{ actionName: name, allowedDecisions: ["approve", "reject"] }],
      });
    } catch (error) {
      if (isGraphInterrupt(error)) throw error;
      // There is no checkpointer. The question waits for `sallyport approve`.
      return null;
    }
    const type = response?.decisions?.[0]?.type;
    // If the question was stored only now, the answer was for another one, and must not approve this.
    this.#answer = type === "approve" && wasStored;
    if (this.#answer && response !== null && response === unnamed)
      this.#answer = useOnce(response, thread, asked);
    return this.#answer;
  }
}

/** LangGraph gives an answer that names no interrupt to all that are pending. It approves only the first. */
function useOnce(response: object, thread: unknown, { askedAtMs }: Approval): boolean {
  const threads = usedAtMs.get(response) ?? new Map<unknown, number>();
  if (askedAtMs <= (threads.get(thread) ?? 0)) return false;
  usedAtMs.set(response, threads.set(thread, Date.now()));
  return true;
}
