import { tmpdir } from "node:os";
import { dirname } from "node:path";
import type { Detachment } from "../detach.js";
import type { Argv } from "../linux/posix-spawn.js";
import { breakAway } from "./break-away.js";
import { commandLineOf } from "./command-line.js";
import type { Creation } from "./create-process.js";
import { type Piped, withPipes } from "./pipes.js";
import { systemFolder, win32 } from "./win32.js";

/** Starts a program of ours that is to outlive us. */
export async function startApart(argv: Argv, variables: Creation["environment"]): Promise<Piped<Detachment>> {
  const api = win32();
  // A folder that a process stands in cannot be removed.
  const cwd = systemFolder(api);
  // Without these, Node finds no random numbers, and SQLite spills into a folder that it cannot write.
  const environment = { SystemRoot: dirname(cwd), TEMP: tmpdir(), ...variables };
  const creation = { application: argv[0], commandLine: commandLineOf(argv), cwd, environment, job: null };
  return withPipes(api, true, (streams) => breakAway(api, { ...creation, streams }));
}
