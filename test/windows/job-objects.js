import koffi from "koffi";
import { FLAG } from "../../dist/spawn/windows/create-process.js";
import { checked, win32 } from "../../dist/spawn/windows/win32.js";

const [KILL_ON_JOB_CLOSE, BREAKAWAY_OK] = [0x2000, 0x800];
const api = win32();
api.AssignProcessToJobObject = koffi
  .load("kernel32.dll")
  .func("int AssignProcessToJobObject(intptr, intptr)");

/** Puts this process in a job object that closes when it exits, and kills what is in it. */
export function enterJob(permitsBreakaway) {
  const [job, limits] = [api.CreateJobObjectW(null, null), Buffer.alloc(144)];
  limits.writeUInt32LE(KILL_ON_JOB_CLOSE | (permitsBreakaway ? BREAKAWAY_OK : 0), 16);
  checked(api, "SetInformationJobObject", job, 9, limits, limits.length);
  checked(api, "AssignProcessToJobObject", job, api.GetCurrentProcess());
}

export function isInJob() {
  const answer = new Int32Array(1);
  checked(api, "IsProcessInJob", api.GetCurrentProcess(), 0, answer);
  return answer[0] !== 0;
}

/** The real call, watched: whether each one asked for breakaway, and how it ended. */
export function watchAttempts() {
  const attempts = [];
  const { CreateProcessW } = api;
  api.CreateProcessW = (...args) => {
    const made = CreateProcessW(...args);
    attempts.push([(args[5] & FLAG.breakaway) !== 0, made === 0 ? api.GetLastError() : "made"]);
    return made;
  };
  return attempts;
}
