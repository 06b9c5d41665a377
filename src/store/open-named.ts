import { constants, openSync } from "node:fs";
import { basename } from "node:path";

export const DATABASE_FILE_NAME: string = "state.db";
const LOCKED_BY_SQLITE: readonly string[] = [DATABASE_FILE_NAME, `${DATABASE_FILE_NAME}-shm`];

/**
 * Opens, for reading, a file that someone else chose. Never one named like our database: closing it would
 * drop this process's POSIX locks, and the next process to close the database would delete the log in use.
 */
export function openNamed(realPath: string): number {
  if (LOCKED_BY_SQLITE.includes(basename(realPath))) throw new Error("it is named like Sallyport's database");
  return openSync(
    realPath,
    constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY | constants.O_NOFOLLOW,
  );
}
