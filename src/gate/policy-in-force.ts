import { statSync } from "node:fs";
import { DENY_ALL_POLICY } from "../policy/built-in.js";
import { sha256 } from "../policy/digest.js";
import type { Policy } from "../policy/types.js";
import { type PolicyOrigin, pinsFolder, readPin, readRevision } from "../store/pins.js";
import { readPolicySource } from "../store/policy-source.js";

export interface CurrentPolicy {
  /** For "changed", the revision that was last trusted. For "untrusted", one that denies everything. */
  readonly policy: Policy;
  readonly standing: "pinned" | "untrusted" | "changed";
}

const UNTRUSTED: CurrentPolicy = Object.freeze({ policy: DENY_ALL_POLICY, standing: "untrusted" });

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
      origin.kind === "file" ? UNTRUSTED : Object.freeze({ policy: origin.policy, standing: "pinned" });
  }

  /** Two `stat` calls while nothing changes. Throws if the pin or its revision is damaged. */
  current(): CurrentPolicy {
    if (this.sourcePath === null) return this.#current;
    const stamp = stampOf([this.sourcePath, pinsFolder(this.#state)]);
    if (stamp !== null && stamp === this.#stamp) return this.#current;

    const sourceSha256 = hashOfSource(this.sourcePath);
    this.#current = this.#compareWithPin(this.sourcePath, sourceSha256);
    // A read can fail for a passing reason that leaves no mark on the file.
    this.#stamp = sourceSha256 === null ? null : stamp;
    return this.#current;
  }

  #compareWithPin(path: string, sourceSha256: string | null): CurrentPolicy {
    const pin = readPin(this.#state, path);
    if (pin === null) return UNTRUSTED;
    const held = this.#current.policy;
    return Object.freeze({
      policy: held.digest === pin.digest ? held : readRevision(this.#state, pin.digest),
      standing: sourceSha256 === pin.sourceSha256 ? "pinned" : "changed",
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

function hashOfSource(path: string): string | null {
  try {
    return sha256(readPolicySource(path));
  } catch {
    return null;
  }
}
