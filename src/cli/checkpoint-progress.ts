import { isatty } from "node:tty";
import type { Gate } from "../gate/types.js";

/** Shows a long checkpoint on one line of a terminal's stderr. Its last event, which erases that, comes before any output. */
export function showCheckpoints(gate: Gate): void {
  if (!isatty(2)) return;
  gate.on("checkpoint", ({ files, bytes, done }) => {
    const line = done
      ? ""
      : `sallyport: taking a checkpoint: ${files} files, ${Math.round(bytes / 2 ** 20)} MiB`;
    // A line that wrapped could not be erased.
    process.stderr.write(`\r${line.slice(0, (process.stderr.columns || 80) - 1)}\u001b[K`);
  });
}
