import { isMainThread } from "node:worker_threads";
import { koffi, libc } from "./libc.js";

const POLLIN: number = 1;
const WORKER_POLL_MS: number = 5;

export interface Poll {
  ref(): unknown;
  unref(): unknown;
  close(): unknown;
}

/** Calls back once. Close the poll before its descriptor. */
export function whenReadable(descriptor: number, callback: () => void): Poll {
  if (isMainThread) {
    const poll = koffi().node.poll(descriptor, { readable: true }, () => {
      poll.stop();
      callback();
    });
    return poll;
  }
  // koffi crashes the whole process if a worker thread ends with one of its polls open.
  const timer = setInterval(() => {
    if (libc().poll(Int32Array.of(descriptor, POLLIN), 1, 0) <= 0) return;
    clearInterval(timer);
    callback();
  }, WORKER_POLL_MS);
  return { ref: () => timer.ref(), unref: () => timer.unref(), close: () => clearInterval(timer) };
}
