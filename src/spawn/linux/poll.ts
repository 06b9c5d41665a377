import { isMainThread } from "node:worker_threads";
import { timeLimit } from "../../time-limit.js";
import { koffi } from "../koffi.js";
import { libc } from "./libc.js";

const POLLIN: number = 1;
const WORKER_POLL_MS: number = 5;

export interface Poll {
  unref(): unknown;
  close(): unknown;
}

/** Calls back once. Close the poll before its descriptor. */
export function whenReadable(descriptor: number, callback: () => void): Poll {
  if (isMainThread) return nativePoll(descriptor, callback);
  // koffi crashes the whole process if a worker thread ends with one of its polls open.
  const timer = setInterval(() => {
    if (libc().poll(Int32Array.of(descriptor, POLLIN), 1, 0) <= 0) return;
    clearInterval(timer);
    callback();
  }, WORKER_POLL_MS);
  return { unref: () => timer.unref(), close: () => clearInterval(timer) };
}

/** False if the descriptor was still not readable after `limitMs`. */
export function readableWithin(descriptor: number, limitMs: number): Promise<boolean> {
  return new Promise((resolve) => {
    const settle = (isReadable: boolean): void => {
      cancelLimit();
      poll.close();
      resolve(isReadable);
    };
    const poll = whenReadable(descriptor, () => settle(true));
    const cancelLimit = timeLimit(limitMs, () => settle(false));
  });
}

const open: Set<Poll> = new Set();
let isHooked: boolean = false;

function nativePoll(descriptor: number, callback: () => void): Poll {
  // Node turns its loop once more as it exits, and koffi aborts the process if a poll fires then.
  if (!isHooked) process.once("exit", closeAll);
  isHooked = true;
  const native = koffi().node.poll(descriptor, { readable: true }, () => {
    native.stop();
    // Thrown here, an error would be held back by koffi, and fail its next call instead.
    queueMicrotask(() => open.has(poll) && callback());
  });
  const poll: Poll = {
    // On a closed handle koffi follows a null pointer.
    unref: () => open.has(poll) && native.unref(),
    close: () => open.delete(poll) && native.close(),
  };
  open.add(poll);
  return poll;
}

function closeAll(): void {
  for (const poll of open) poll.close();
}
