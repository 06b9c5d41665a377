import { readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { isAbsolute, resolve } from "node:path";
import { orNull } from "../errors.js";
import { isSameFile } from "./stamp.js";
import { type FileReader, trace } from "./trace.js";

/** The home that HOME names, and then the account's. Keys and start-up files may be in either. */
export function userHomes(variable: string | undefined): string[] {
  // `userInfo` throws for a UID that has no account. It may contact a name service, so it is the last resort.
  const homes = [variable || orNull(() => userInfo().homedir), orNull(homeInPasswd)];
  return homes.flatMap((home) => (home && isAbsolute(home) ? resolve(home) : []));
}

/** Whether the way to `path` leads through this real folder, under any name. */
export function leadsThrough(path: string, folder: string, reader: FileReader): boolean {
  const seen = reader.sight(folder);
  const { steps } = trace(path, reader);
  return typeof seen !== "string" && steps.some((step) => isSameFile(reader.sight(step), seen));
}

function homeInPasswd(): string | undefined {
  const accounts = readFileSync("/etc/passwd", "utf8")
    .split("\n")
    .map((line) => line.split(":"));
  return accounts.find((fields) => fields[2] === String(process.geteuid?.()))?.[5];
}
