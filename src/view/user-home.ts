import { userInfo } from "node:os";
import { isAbsolute, resolve } from "node:path";
import { orNull } from "../errors.js";
import { isSameFile } from "./stamp.js";
import { type FileReader, trace } from "./trace.js";

/** Looked up once, as the first gate opens, since that may contact a name service. */
let accountHome: string | undefined;

/** The home that HOME names, and then the account's. Keys and start-up files may be in either. */
export function userHomes(variable: string | undefined): string[] {
  // `userInfo` throws for a UID that has no account.
  accountHome ??= orNull(() => userInfo().homedir) ?? "";
  const homes = [variable, accountHome];
  return homes.flatMap((home) => (home && isAbsolute(home) ? resolve(home) : []));
}

/** Whether the way to `path` leads through this real folder, under any name. */
export function leadsThrough(path: string, folder: string, reader: FileReader): boolean {
  const seen = reader.sight(folder);
  const { steps } = trace(path, reader);
  return typeof seen !== "string" && steps.some((step) => isSameFile(reader.sight(step), seen));
}
