import type { BackendEvidence, Finding } from "../machine/inputs.js";
import { sha256 } from "../policy/digest.js";
import type { Backend } from "../spawn/backend.js";
import type { Store } from "../store/store.js";

const PROBE_KEY: string = "probe";

/** A backend, and what its probe said. It launches only what the machine admitted on that evidence. */
export interface BackendChoice {
  readonly backend: Backend | null;
  readonly evidence: Finding<BackendEvidence>;
}

/** Runs when a gate opens, never for a request. A success is remembered for as long as its fingerprint holds. */
export async function chooseBackend(
  store: Store,
  candidate: Finding<Backend>,
  { afresh }: { readonly afresh: boolean },
): Promise<BackendChoice> {
  if ("obstacle" in candidate) return { backend: null, evidence: candidate };
  const backend = candidate.found;
  const fingerprint = sha256(backend.fingerprint());
  const remembered = JSON.parse(
    (await store.database.reading(() => store.facts.recall(PROBE_KEY))) ?? "null",
  );
  if (!afresh && remembered?.fingerprint === fingerprint) return { backend, evidence: remembered.finding };

  const finding = await backend.probe();
  await store.database.locked("NORMAL", () => {
    store.journal.append({ kind: "probe", atMs: Date.now(), fingerprint, finding });
    // A failure may be mended in ways that no fingerprint shows.
    if ("found" in finding) store.facts.replace(PROBE_KEY, JSON.stringify({ fingerprint, finding }));
    else store.facts.forget(PROBE_KEY);
  });
  return { backend, evidence: finding };
}
