// A scripted model asks to run a command, the host approves, and the command runs in the sandbox.
import { Agent, run, setTracingDisabled } from "@openai/agents";
import { assistantMessage, ScriptedModel } from "@openai/agents/testing";
import { sallyportShell } from "sallyport/openai-agents";
import { scratchGate } from "./scratch-gate.js";

setTracingDisabled(true);
const model = new ScriptedModel([
  [{ type: "shell_call", callId: "call_1", action: { commands: ["echo $((6 * 7))"] } }],
  [assistantMessage("Done.")],
]);

const gate = await scratchGate();
const agent = sallyportShell(gate, { owner: "example" }).attach(new Agent({ name: "coder", model }));
const { interruptions, state } = await run(agent, "What is six times seven?");

console.log("Approving:", ...interruptions[0].rawItem.action.commands);
state.approve(interruptions[0]);
await run(agent, state);

console.log("The model saw:", model.lastCall.request.input.at(-1).output[0].stdout.trim());
await gate.close();
