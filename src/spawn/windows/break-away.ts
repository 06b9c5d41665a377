import { tmpdir } from "node:os";
import { dirname } from "node:path";
import type { Detachment } from "../detach.js";
import type { Argv } from "../linux/posix-spawn.js";
import { commandLineOf } from "./command-line.js";
import { type Creation, createProcess, FLAG } from "./create-process.js";
import { type Piped, withPipes } from "./pipes.js";
import { checked, type Handle, systemFolder, type Win32, Win32Error, win32 } from "./win32.js";

const ERROR_ACCESS_DENIED: number = 5;
const APART: number = FLAG.newProcessGroup | FLAG.detached | FLAG.noWindow;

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

/** Starts a process that is to outlive us, and says whether it got out of every job object. */
export function breakAway(api: Win32, creation: Creation): Detachment {
  const process = createApart(api, creation);
  try {
    // Success proves nothing: an outer job that forbids breakaway keeps the child in silence.
    return isInJob(api, process) ? "retained" : "detached";
  } catch {
    // It is running, so this must not look like a failure that could be repeated.
    return "retained";
  } finally {
    api.CloseHandle(process);
  }
}

/** Error 5 has other causes, such as a file that may not be run. Only a job of our own explains it. */
function createApart(api: Win32, creation: Creation): Handle {
  try {
    return createProcess(api, creation, APART | FLAG.breakaway);
  } catch (error) {
    const isDenied =
      error instanceof Win32Error &&
      error.call === "CreateProcessW" &&
      error.win32Code === ERROR_ACCESS_DENIED;
    if (!isDenied || !isInJob(api, api.GetCurrentProcess())) throw error;
    return createProcess(api, creation, APART);
  }
}

function isInJob(api: Win32, process: Handle): boolean {
  const answer = new Int32Array(1);
  checked(api, "IsProcessInJob", process, 0, answer);
  return answer[0] !== 0;
}
