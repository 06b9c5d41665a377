import { someOf } from "../printable.js";
import type { Evidence } from "./inputs.js";
import { type Refusal, refusal } from "./refusal.js";

/** An undo is the operator's own act, so no rule is asked. It is refused if it would overwrite later work. */
export function disqualifyUndo({ undo }: Evidence): Refusal | null {
  if (undo === undefined || undo.isRunning) {
    return refusal("undo-unavailable", {
      cause: "That command is still running.",
      remedy: "Wait for it, or end it, and undo it then.",
    });
  }
  if (undo.conflictCount === 0) return null;
  return refusal("undo-conflict", {
    cause: `Nothing was undone, because this has changed since: ${someOf(undo.conflicts, undo.conflictCount)}.`,
    remedy: "Undo the later commands first, or restore the other files with `--skip-changed`.",
  });
}
