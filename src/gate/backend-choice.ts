import type { BackendEvidence, Finding } from "../machine/inputs.js";
import { sha256 } from "../policy/digest.js";
import type { Backend } from "../spawn/backend.js";
import type { Store } from "../store/store.js";
import { probe } from "./probes.js";

/** A backend, and what its probe said. It launches only what the machine admitted on that evidence. */
export interface BackendChoice {
  readonly backend: Backend | null;
  readonly evidence: Finding<BackendEvidence>;
}

export async function chooseBackend(
  store: Store,
  candidate: Finding<Backend>,
  { afresh }: { readonly afresh: boolean },
): Promise<BackendChoice> {
  if ("obstacle" in candidate) return { backend: null, evidence: candidate };
  const backend = candidate.found;
  const fingerprint = sha256(backend.fingerprint());
  const { finding } = await probe(store, { subject: "backend", fingerprint, afresh }, () => backend.probe());
  return { backend, evidence: finding };
}
