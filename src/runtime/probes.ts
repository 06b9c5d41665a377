import type { Finding } from "../machine/inputs.js";
import type { ProbeRecord } from "../store/records.js";
import type { Store } from "../store/store.js";
import { recordProbe } from "../store/transactions/journal.js";

/** What a probe found, and a digest of all that its answer depends on. */
export interface Probed<Found> {
  readonly fingerprint: string;
  readonly finding: Finding<Found>;
}

type Subject = ProbeRecord["subject"];

/** The last success. Call it inside a transaction. */
export function recallProbe<Found>({ facts }: Store, subject: Subject): Probed<Found> | null {
  return JSON.parse(facts.recall(`probe:${subject}`) ?? "null");
}

/** Runs when a gate opens, never for a request. A success is remembered for as long as its fingerprint holds. */
export async function probe<Found>(
  store: Store,
  {
    subject,
    fingerprint,
    afresh,
  }: { readonly subject: Subject; readonly fingerprint: string; readonly afresh: boolean },
  run: () => Promise<Finding<Found>>,
): Promise<Probed<Found>> {
  const remembered = await store.database.reading(() => recallProbe<Found>(store, subject));
  if (!afresh && remembered?.fingerprint === fingerprint) return remembered;

  const probed = { fingerprint, finding: await run() };
  await recordProbe(store, { subject, ...probed });
  return probed;
}
