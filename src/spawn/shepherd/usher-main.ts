// The process that confines itself, and then becomes the command.
import { readFileSync, writeSync } from "node:fs";
import { messageOf } from "../../errors.js";
import { becomeCommand, USHER } from "./usher.js";

try {
  becomeCommand(JSON.parse(readFileSync(USHER.ushering, "utf8")));
} catch (error) {
  writeSync(USHER.fault, messageOf(error));
  process.exit(1);
}
