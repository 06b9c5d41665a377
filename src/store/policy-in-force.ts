import { orNull } from "../errors.js";
import { DENY_ALL_POLICY } from "../policy/built-in.js";
import { sha256 } from "../policy/digest.js";
import type { Baseline, Policy } from "../policy/types.js";
import { exposureOf } from "./exposure.js";
import { cachedWhileUnchanged } from "./file-cache.js";
import { type PolicyOrigin, pinsFolder, readPin, readRevision } from "./pins.js";
import { readBaseline, readPolicySource } from "./policy-source.js";

export interface CurrentPolicy {
  /** For "changed", the revision that was last trusted. For "untrusted", one that denies everything. */
  readonly policy: Policy;
  readonly standing: "pinned" | "untrusted" | "changed";
  /** The line on which each rule starts in its own file, by id. Empty for a policy object. */
  readonly lines: ReadonlyMap<string, number>;
  /** How other users could write the file. Such a file counts as "changed". */
  readonly exposure?: string;
}

interface Source {
  readonly sha256: string;
  readonly exposure: string | null;
}

interface BaselineSource {
  readonly text: string;
  readonly exposure: string | null;
}

const UNTRUSTED: CurrentPolicy = Object.freeze({
  policy: DENY_ALL_POLICY,
  standing: "untrusted",
  lines: new Map(),
});

/** A gate's read-only view of its policy. The source file is only ever compared with its pin, never obeyed. */
export class PolicyInForce {
  readonly sourcePath: string | null;
  readonly #state: string;
  #current: CurrentPolicy = UNTRUSTED;
  /** Brings `#current` up to date. `null` for a policy object, which cannot change. */
  readonly #refresh: (() => unknown) | null = null;
  readonly #baselines: WeakMap<Baseline, () => BaselineSource | null> = new WeakMap();

  constructor(origin: PolicyOrigin, state: string) {
    this.sourcePath = origin.kind === "file" ? origin.path : null;
    this.#state = state;
    if (origin.kind !== "file") {
      this.#current = Object.freeze({ policy: origin.policy, standing: "pinned", lines: new Map() });
      return;
    }
    this.#refresh = cachedWhileUnchanged([origin.path, pinsFolder(state)], () => {
      const source = orNull(() => readSource(origin.path));
      this.#current = this.#compareWithPin(origin.path, origin.original, source);
      return source;
    });
  }

  /** Only `stat` calls while nothing changes. Throws if the pin or its revision is damaged. */
  current(): CurrentPolicy {
    this.#refresh?.();
    const { baseline } = this.#current.policy;
    if (baseline === undefined || this.#current.standing !== "pinned") return this.#current;
    const read = this.#baselines.get(baseline) ?? watch(baseline.path);
    this.#baselines.set(baseline, read);
    const source = read();
    if (source?.text === baseline.text && source.exposure === null) return this.#current;
    return { ...this.#current, standing: "changed", ...(source?.exposure && { exposure: source.exposure }) };
  }

  #compareWithPin(path: string, original: string | undefined, source: Source | null): CurrentPolicy {
    const pin =
      readPin(this.#state, path) ?? (original === undefined ? null : readPin(this.#state, original));
    if (pin === null) return UNTRUSTED;
    const held = this.#current.policy;
    const policy = held.digest === pin.digest ? held : readRevision(this.#state, pin.digest);
    const rules = [...policy.rules, ...(policy.fileRules ?? [])];
    const exposure = source?.exposure ?? null;
    return Object.freeze({
      policy,
      standing: source?.sha256 === pin.sourceSha256 && exposure === null ? "pinned" : "changed",
      lines: new Map(pin.ruleLines.map((line, index) => [rules[index]?.id ?? "", line])),
      ...(exposure === null ? {} : { exposure }),
    });
  }
}

function watch(path: string): () => BaselineSource | null {
  return cachedWhileUnchanged([path], () =>
    orNull(() => ({ text: readBaseline(path, null).text, exposure: exposureOf(path) })),
  );
}

function readSource(path: string): Source {
  return { sha256: sha256(readPolicySource(path)), exposure: exposureOf(path) };
}
