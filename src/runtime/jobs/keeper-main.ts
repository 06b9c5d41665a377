// The process that owns one background job: its output, its time limit and its exit status.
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
