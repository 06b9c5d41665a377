import { type BigIntStats, statSync } from "node:fs";
import { orNull } from "../errors.js";

/** File times advance in ticks: up to 10 ms on Linux, and up to 2 s where only seconds are stored. */
const FINE_TICK_MS: number = 50;
export const COARSE_TICK_MS: number = 2050;

type Stat = (path: string, options: { bigint: true }) => BigIntStats;

/**
 * Wraps `read`, so that it runs again only when one of `paths` may have changed. A read that throws or
 * gives `null` is not cached: it can fail for a passing reason that leaves no mark on the file.
 */
export function cachedWhileUnchanged<Value>(
  paths: readonly string[],
  read: () => Value | null,
  stat: Stat = statSync,
  minTickMs: number = FINE_TICK_MS,
): () => Value | null {
  let cached: { readonly stamp: string; readonly value: Value } | null = null;
  return () => {
    const stamp = stampOf(paths, stat, minTickMs);
    if (cached?.stamp === stamp) return cached.value;
    cached = null;
    const value = read();
    if (stamp !== null && value !== null) cached = { stamp, value };
    return value;
  };
}

/** `null` if a file is missing, or so new that a second edit within the same tick would leave its times alone. */
function stampOf(paths: readonly string[], stat: Stat, minTickMs: number): string | null {
  const nowMs = Date.now();
  let stamp = "";
  for (const path of paths) {
    const stats = orNull(() => stat(path, { bigint: true }));
    if (stats === null) return null;
    const tickMs = stats.ctimeNs % 1_000_000_000n === 0n ? COARSE_TICK_MS : minTickMs;
    if (nowMs - Number(stats.ctimeMs) < tickMs) return null;
    stamp += `${stats.dev}:${stats.ino}:${stats.size}:${stats.mtimeNs}:${stats.ctimeNs} `;
  }
  return stamp;
}
