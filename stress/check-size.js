import { measureUsage } from "../dist/store/usage.js";
import { MAX_CHECKPOINT_BYTES } from "./site.js";

const [KIB, MIB] = [2 ** 10, 2 ** 20];
/** What this run's commands stay within. They write no cache. */
const [JOB_BYTES, FILES_BYTES, NAMES, CHANGES_PER_ENTRY] = [16 * KIB, MIB, 256, 3];
/** A sweep comes every 256 records, and each job has at least two. */
const JOBS_KEPT = 256 + 128;

/** The bound of docs/state-folder.md. `entries` has how many ran in each root. */
function boundOf(entries) {
  const ofRoot = (count) =>
    2 * FILES_BYTES +
    1.1 * MAX_CHECKPOINT_BYTES +
    32 * MIB +
    2 * KIB * Math.min(count, 22_000) +
    KIB * (NAMES + Math.min(count, 22_000) * CHANGES_PER_ENTRY);
  return entries.map(ofRoot).reduce((sum, bytes) => sum + bytes, JOBS_KEPT * JOB_BYTES + 5 * MIB);
}

export async function checkSize(state, entries) {
  const { bytes, parts } = await measureUsage(state);
  const [used, bound] = [bytes - parts.journal, boundOf(entries)];
  const inMiB = (sizes) =>
    Object.entries(sizes).map(([name, size]) => [name, Number((size / MIB).toFixed(1))]);
  const stateMiB = Object.fromEntries(inMiB({ ...parts, allButJournal: used, bound }));
  return { stateMiB, faults: used > bound ? [stateMiB] : [] };
}
