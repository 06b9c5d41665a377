import type { Target } from "../policy/types.js";
import type { Facts } from "./facts.js";
import { Sealer } from "./sealer.js";

/** How an owner's variables differ from those that its commands inherit. `null`: it was unset. */
export type Exports = Readonly<Record<string, string | null>>;

/** What a sandboxed command exported never reaches one on the host. */
export interface ExportsKey {
  readonly workspace: string;
  readonly owner: string | null;
  readonly target: Target;
}

/** They may be credentials, so they are encrypted. */
export class StoredExports {
  readonly #facts: Facts;
  readonly #sealer: Sealer;

  constructor(facts: Facts, stateKey: Buffer) {
    this.#facts = facts;
    this.#sealer = new Sealer(stateKey, "exports");
  }

  /** None, if the key has been replaced since. */
  of(key: ExportsKey): Exports {
    return this.#sealer.open(this.#facts.recall(factOf(key))) ?? {};
  }

  keep(key: ExportsKey, exports: Exports): void {
    if (Object.keys(exports).length === 0) this.#facts.forget(factOf(key));
    else this.#facts.replace(factOf(key), this.#sealer.seal(exports));
  }
}

function factOf({ workspace, owner, target }: ExportsKey): string {
  return `exports:${JSON.stringify([workspace, owner, target])}`;
}
