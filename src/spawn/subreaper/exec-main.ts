// The exec helper. The subreaper starts it for a command that needs confinement, a terminal or limits. It holds the
// command's streams, applies those things to itself, and ends by becoming the command. It is a process of its own, at
// the price of a second start of Node, because Landlock and seccomp bind one thread: a confined thread left in the
// subreaper would let the command signal or trace it.
import { readFileSync, writeSync } from "node:fs";
import { messageOf } from "../../errors.js";
import { becomeCommand, EXEC_HELPER } from "./exec.js";

try {
  becomeCommand(JSON.parse(readFileSync(EXEC_HELPER.execSpec, "utf8")));
} catch (error) {
  writeSync(EXEC_HELPER.fault, messageOf(error));
  process.exit(1);
}
