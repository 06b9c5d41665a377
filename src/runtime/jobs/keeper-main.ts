// The keeper. A gate starts one for each background job, in a session of its own, so that it outlives the gate.
// It holds the job's lease, output and time limit, and ends once it has recorded the outcome.
import { writeSync } from "node:fs";
import { json } from "node:stream/consumers";
import { messageOf } from "../../errors.js";
import { type KeeperInput, LAUNCHED } from "./hand-over.js";
import { keep } from "./keeper.js";

function tellCaller(text: string): void {
  try {
    writeSync(2, text);
  } catch {
    // It has gone, and the job goes on without it.
  }
}

try {
  await keep((await json(process.stdin)) as KeeperInput, () => tellCaller(LAUNCHED));
} catch (error) {
  tellCaller(messageOf(error));
  process.exit(1);
}
