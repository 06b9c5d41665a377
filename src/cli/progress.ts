import { isatty } from "node:tty";

const FIRST_SHOWN_MS: number = 500;
const REDRAWN_MS: number = 100;

type Report = (progress: { readonly done: number; readonly total: number }) => void;

/** Shows how far a long run has come, on one line of a terminal's stderr, and wipes it at the end. */
export async function withProgress<Value>(
  label: string,
  work: (report: Report) => Promise<Value>,
): Promise<Value> {
  let nextMs = isatty(2) ? performance.now() + FIRST_SHOWN_MS : Number.POSITIVE_INFINITY;
  let wasShown = false;
  try {
    return await work(({ done, total }) => {
      if (performance.now() < nextMs) return;
      [nextMs, wasShown] = [performance.now() + REDRAWN_MS, true];
      process.stderr.write(`\r${label}: ${done} of ${total} (${Math.floor((100 * done) / total)}%)`);
    });
  } finally {
    if (wasShown) process.stderr.write("\r\u001b[K");
  }
}
