// The process that owns one background job: its output, its time limit and its exit status.
import { closeSync, openSync, readFileSync, writeSync } from "node:fs";
import { messageOf } from "../../errors.js";
import { keep } from "./keeper.js";

/** The caller waits for the end of our stderr. The next descriptor opened takes the freed number. */
function letCallerGo(): void {
  closeSync(2);
  openSync("/dev/null", "w");
}

try {
  await keep(JSON.parse(readFileSync(0, "utf8")), letCallerGo);
} catch (error) {
  writeSync(2, messageOf(error));
  process.exit(1);
}
