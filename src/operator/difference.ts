import { structuredPatch } from "diff";
import type { Baseline } from "../policy/types.js";
import { printable } from "../printable.js";

/** A diff's cost grows with the square of this. Past it, the whole file is shown. */
const MAX_CHANGED_LINES = 2000;
/** Enough to show which rule a changed line belongs to. */
const CONTEXT_LINES = 6;

/** What an operator reads before trusting `text`, as lines that are safe on a terminal. */
export function differenceToReview(pinnedText: string | null, text: string): string[] {
  const options = { context: CONTEXT_LINES, maxEditLength: MAX_CHANGED_LINES };
  const patch =
    pinnedText === null
      ? undefined
      : structuredPatch("", "", ended(pinnedText), ended(text), "", "", options);
  if (patch === undefined)
    return text
      .trimEnd()
      .split("\n")
      .map((line) => `| ${shown(line)}`);
  if (patch.hunks.length === 0) return ["The text is the same as that of the pinned revision."];
  return [
    "Changes from the pinned revision:",
    ...patch.hunks.flatMap(({ newStart, lines }) => [`@@ line ${newStart}`, ...lines.map(shown)]),
  ];
}

/** The same for the baseline. Nothing, if there neither is nor was one. */
export function baselineToReview(pinned: Baseline | undefined, baseline: Baseline | undefined): string[] {
  if (baseline === undefined)
    return pinned ? [printable(`The policy no longer extends the baseline ${pinned.path}.`)] : [];
  return [
    printable(`Baseline ${baseline.path}:`),
    ...differenceToReview(pinned?.text ?? null, baseline.text),
  ];
}

function ended(text: string): string {
  return text.endsWith("\n") ? text : `${text}\n`;
}

function shown(line: string): string {
  return printable(line.replaceAll("\t", "  "));
}
