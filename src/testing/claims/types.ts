import type { Mode } from "../../machine/classify.js";
import type { PolicyInput } from "../../policy/input.js";
import type { Decision, FileOperation, Invocation, Target } from "../../policy/types.js";

/** Words in order. An inner list gives alternatives, and the claim is made for each. */
export type Words = readonly (string | readonly string[])[];

/** What a policy must do, with the keys of a claims file. It has exactly one of the five kinds. */
export interface Claim {
  readonly name?: string;
  readonly never_allows?: Words;
  readonly always_denies?: Words;
  readonly always_allows?: Words;
  readonly never_enters?: "host";
  /** An older policy: a file's path, or an object. */
  readonly no_looser_than?: string | PolicyInput;
  readonly with_flags?: Words;
  readonly without_flags?: readonly string[];
  /** Globs, of which some argument matches one. */
  readonly args?: readonly string[];
  readonly owners?: readonly string[];
  readonly target?: Target;
}

export interface Counterexample {
  /** As `gate.check` takes it. */
  readonly request: Invocation & { readonly owner?: string; readonly target: Target };
  /** Present for a file operation, which `request` only describes. */
  readonly file?: { readonly operation: FileOperation; readonly path: string };
  readonly ownerState: string;
  readonly mode: Mode;
  readonly decision: Decision;
  readonly message: string;
  /** The rules behind the decision. None: the default decided, or the mode was refused. `file` is a baseline's. */
  readonly rules: readonly { readonly id: string; readonly line?: number; readonly file?: string }[];
  /** What the older policy of `no_looser_than` decides. */
  readonly before?: Decision;
  /** How many times it was made simpler. */
  readonly shrinks: number;
}

export interface ClaimResult {
  readonly name: string;
  readonly cases: number;
  readonly counterexample: Counterexample | null;
  /** Why a pass may mean less than it seems to. */
  readonly notes: readonly string[];
}

export interface TestReport {
  readonly ok: boolean;
  /** The policy file's path as given, or "policy object". */
  readonly policy: string;
  readonly seed: number;
  readonly results: readonly ClaimResult[];
}
