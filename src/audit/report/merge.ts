import { log } from "../log.js";
import { CHOICES } from "../record.js";
import type { Sources } from "../source.js";
import type { LogFilter, ProgressOptions } from "../types.js";
import { addAnswers } from "./answers.js";
import { type Gathered, gather, MAX_ROWS, MAX_WAIVED_ROWS, noCounts, type RequestRow } from "./gather.js";

/** Sums the counts of all chains, and keeps the newest rows of any. */
export async function gatherAll(sources: Sources, options: LogFilter & ProgressOptions): Promise<Gathered> {
  const counts = noCounts();
  const incomplete = new Set<string>();
  let all: Gathered = { rows: [], waivedRows: [], counts, requests: 0, waived: 0, undos: 0 };
  for await (const source of sources) {
    const one = await gather(source, log(source, { ...options, isStopped: () => false }));
    await addAnswers(source, [...one.rows, ...one.waivedRows]);
    if (source.isIncomplete) incomplete.add(source.origin.gate ?? "");
    for (const mode of CHOICES.mode)
      for (const decision of [...CHOICES.decision, "undecided"] as const)
        counts[mode][decision] += one.counts[mode][decision];
    all = {
      rows: newest(all.rows, one.rows, MAX_ROWS),
      waivedRows: newest(all.waivedRows, one.waivedRows, MAX_WAIVED_ROWS),
      counts,
      requests: all.requests + one.requests,
      waived: all.waived + one.waived,
      undos: all.undos + one.undos,
    };
  }
  return { ...all, incomplete: [...incomplete] };
}

/** A lone chain keeps its own order, whatever its clock did. */
function newest(
  kept: readonly RequestRow[],
  more: readonly RequestRow[],
  bound: number,
): readonly RequestRow[] {
  return kept.length === 0
    ? more
    : [...kept, ...more].sort((left, right) => left.atMs - right.atMs).slice(-bound);
}
