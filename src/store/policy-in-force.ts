import { statSync } from "node:fs";
import { DENY_ALL_POLICY } from "../policy/built-in.js";
import { sha256 } from "../policy/digest.js";
import type { Policy } from "../policy/types.js";
import { exposureOf } from "./exposure.js";
import { type PolicyOrigin, pinsFolder, readPin, readRevision } from "./pins.js";
import { readPolicySource } from "./policy-source.js";

export interface CurrentPolicy {
  /** For "changed", the revision that was last trusted. For "untrusted", one that denies everything. */
  readonly policy: Policy;
  readonly standing: "pinned" | "untrusted" | "changed";
  /** The line on which each rule of the pinned file starts, by id. Empty for a policy object. */
  readonly lines: ReadonlyMap<string, number>;
  /** How other users could write the file. Such a file counts as "changed". */
  readonly exposure?: string;
}

interface Source {
  readonly sha256: string;
  readonly exposure: string | null;
}

const UNTRUSTED: CurrentPolicy = Object.freeze({
  policy: DENY_ALL_POLICY,
  standing: "untrusted",
  lines: new Map(),
});

/** File times advance in ticks: up to 10 ms on Linux, and up to 2 s where only seconds are stored. */
const FINE_TICK_MS = 50;
const COARSE_TICK_MS = 2050;

/** A gate's read-only view of its policy. The source file is only ever compared with its pin, never obeyed. */
export class PolicyInForce {
  readonly sourcePath: string | null;
  readonly #state: string;
  #current: CurrentPolicy;
  /** How the source and the pins looked just before `#current` was read. Null: read them again. */
  #stamp: string | null = null;

  constructor(origin: PolicyOrigin, state: string) {
    this.sourcePath = origin.kind === "file" ? origin.path : null;
    this.#state = state;
    this.#current =
      origin.kind === "file"
        ? UNTRUSTED
        : Object.freeze({ policy: origin.policy, standing: "pinned" as const, lines: new Map() });
  }

  /** Only `stat` calls while nothing changes. Throws if the pin or its revision is damaged. */
  current(): CurrentPolicy {
    if (this.sourcePath === null) return this.#current;
    const stamp = stampOf([this.sourcePath, pinsFolder(this.#state)]);
    if (stamp !== null && stamp === this.#stamp) return this.#current;

    const source = readSource(this.sourcePath);
    this.#current = this.#compareWithPin(this.sourcePath, source);
    // A read can fail for a passing reason that leaves no mark on the file.
    this.#stamp = source === null ? null : stamp;
    return this.#current;
  }

  #compareWithPin(path: string, source: Source | null): CurrentPolicy {
    const pin = readPin(this.#state, path);
    if (pin === null) return UNTRUSTED;
    const held = this.#current.policy;
    const policy = held.digest === pin.digest ? held : readRevision(this.#state, pin.digest);
    const exposure = source?.exposure ?? null;
    return Object.freeze({
      policy,
      standing: source?.sha256 === pin.sourceSha256 && exposure === null ? "pinned" : "changed",
      lines: new Map(pin.ruleLines.map((line, index) => [policy.rules[index]?.id ?? "", line])),
      ...(exposure === null ? {} : { exposure }),
    });
  }
}

/** Null when a later change might leave the stamp as it is, as a second edit within one tick would. */
function stampOf(paths: readonly string[]): string | null {
  const nowMs = Date.now();
  const stamps = paths.map((path) => {
    try {
      const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
      if (stats === undefined) return "absent";
      const tickMs = stats.ctimeNs % 1_000_000_000n === 0n ? COARSE_TICK_MS : FINE_TICK_MS;
      if (nowMs - Number(stats.ctimeMs) < tickMs) return null;
      return `${stats.dev}:${stats.ino}:${stats.size}:${stats.mtimeNs}:${stats.ctimeNs}`;
    } catch {
      return null;
    }
  });
  return stamps.includes(null) ? null : stamps.join(" ");
}

function readSource(path: string): Source | null {
  try {
    return { sha256: sha256(readPolicySource(path)), exposure: exposureOf(path) };
  } catch {
    return null;
  }
}
