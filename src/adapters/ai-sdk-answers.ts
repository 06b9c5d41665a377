import type { ModelMessage } from "ai";

export interface Answered {
  readonly input: unknown;
  readonly isApproved: boolean;
  /** The history holds the call's result. */
  readonly isDone: boolean;
}

/** What a person answered, by tool call id. As in the SDK, the first response to a call is the one that counts. */
export function answersIn(messages: readonly ModelMessage[] = []): Map<string, Answered> {
  const inputs = new Map<string, unknown>();
  const requests = new Map<string, string>();
  const answers = new Map<string, Answered>();
  for (const part of messages.flatMap<Part>(({ content }) => (typeof content === "string" ? [] : content))) {
    if (part.type === "tool-call") {
      // An id can come again in a later turn, and its old answer is then void.
      inputs.set(part.toolCallId, part.input);
      answers.delete(part.toolCallId);
      for (const [request, id] of requests) if (id === part.toolCallId) requests.delete(request);
    } else if (part.type === "tool-approval-request") {
      if (!("isAutomatic" in part && part.isAutomatic)) requests.set(part.approvalId, part.toolCallId);
    } else if (part.type === "tool-approval-response") {
      const id = requests.get(part.approvalId);
      if (id !== undefined && !answers.has(id))
        answers.set(id, { input: inputs.get(id), isApproved: part.approved === true, isDone: false });
    } else if (part.type === "tool-result") {
      const answered = answers.get(part.toolCallId);
      if (answered) answers.set(part.toolCallId, { ...answered, isDone: true });
    }
  }
  return answers;
}

type Part = Exclude<ModelMessage["content"], string>[number];
