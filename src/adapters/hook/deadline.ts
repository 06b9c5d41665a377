import { Worker } from "node:worker_threads";

/** A worker can set its process's exit status only through libc. If that fails, `|| exit 2` catches the kill. */
const WATCHDOG: string = `
const { deadlineMs, from } = require("node:worker_threads").workerData;
setTimeout(() => {
  try {
    require("node:fs").writeSync(2, "sallyport: No decision within " + deadlineMs + " ms, so the command is blocked.\\n");
    const koffi = require("node:module").createRequire(from)("koffi");
    koffi.load(null).func("void _exit(int)")(2);
  } finally {
    process.kill(process.pid, "SIGKILL");
  }
}, deadlineMs);`;

/** Claude Code runs the command when a hook times out. A timer would not do: this thread may be the one that is stuck. */
export function blockAfter(deadlineMs: number): void {
  new Worker(WATCHDOG, { eval: true, workerData: { deadlineMs, from: import.meta.url } }).unref();
}
