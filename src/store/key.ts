import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { SallyportError } from "../errors.js";
import { createFile } from "./durable-file.js";

const KEY_BYTES: number = 32;
const KEY_FILE_NAME: string = "redaction.key";

export function hasRedactionKey(state: string): boolean {
  return existsSync(join(state, KEY_FILE_NAME));
}

/** A file of its own, so that an auditor's copy of the state can leave it out. */
export function redactionKey(state: string): Buffer {
  const file = join(state, KEY_FILE_NAME);
  if (!existsSync(file)) createFile(state, file, randomBytes(KEY_BYTES).toString("hex"));
  const key = Buffer.from(readFileSync(file, "utf8"), "hex");
  if (key.length === KEY_BYTES) return key;
  throw new SallyportError(
    "state-corrupt",
    `${file} is damaged. Restore it, or remove it to have a new key made.`,
  );
}
