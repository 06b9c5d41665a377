// A scripted model asks to run a command, the host approves, and the command runs in the sandbox.
import { generateText, stepCountIs } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { sallyportTools } from "sallyport/ai-sdk";
import { scratchGate } from "./scratch-gate.js";

const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
const turn = (unified, part) => ({ content: [part], finishReason: { unified }, usage, warnings: [] });
const input = JSON.stringify({ command: "echo $((6 * 7))" });
const model = new MockLanguageModelV4({
  doGenerate: [
    turn("tool-calls", { type: "tool-call", toolCallId: "call_1", toolName: "bash", input }),
    turn("stop", { type: "text", text: "Done." }),
  ],
});

const gate = await scratchGate();
const settings = { model, stopWhen: stepCountIs(5), ...sallyportTools(gate, { owner: "example" }) };
const messages = [{ role: "user", content: "What is six times seven?" }];
const paused = await generateText({ ...settings, messages });

const { approvalId, toolCall } = paused.content.find(({ type }) => type === "tool-approval-request");
console.log("Approving:", toolCall.input.command);
messages.push(...paused.responseMessages, {
  role: "tool",
  content: [{ type: "tool-approval-response", approvalId, approved: true }],
});
await generateText({ ...settings, messages });

console.log("The model saw:", model.doGenerateCalls[1].prompt.at(-1).content[0].output.value);
await gate.close();
