// A scripted model asks to run a command, the host approves, and the command runs in the sandbox.
import { fakeModel } from "@langchain/core/testing";
import { Command, MemorySaver } from "@langchain/langgraph";
import { createDeepAgent } from "deepagents";
import { AIMessage } from "langchain";
import { sallyportSandbox } from "sallyport/deepagents";
import { scratchGate } from "./scratch-gate.js";

const model = fakeModel()
  .respondWithTools([{ name: "execute", args: { command: "echo $((6 * 7))" }, id: "call_1" }])
  .respond(new AIMessage("Done."));

const gate = await scratchGate();
const agent = createDeepAgent({
  model,
  checkpointer: new MemorySaver(),
  ...sallyportSandbox(gate, { owner: "example" }),
});
const config = { configurable: { thread_id: "example" } };
const paused = await agent.invoke({ messages: "What is six times seven?" }, config);

const [{ id, value }] = paused.__interrupt__;
console.log("Approving:", value.actionRequests[0].args.command);
await agent.invoke(new Command({ resume: { [id]: { decisions: [{ type: "approve" }] } } }), config);

console.log("The model saw:", model.calls[1].messages.at(-1).text);
await gate.close();
