// The process that confines itself, and then becomes the command.
import { readFileSync, writeSync } from "node:fs";
import { messageOf } from "../../errors.js";
import { becomeCommand, EXEC_HELPER } from "./exec.js";

try {
  becomeCommand(JSON.parse(readFileSync(EXEC_HELPER.execSpec, "utf8")));
} catch (error) {
  writeSync(EXEC_HELPER.fault, messageOf(error));
  process.exit(1);
}
