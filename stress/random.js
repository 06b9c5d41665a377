import { createHash } from "node:crypto";

/** A stream of choices that follows from its seed alone. */
export function seeded(seed) {
  let drawn = 0;
  const below = (limit) => createHash("sha256").update(`${seed} ${drawn++}`).digest().readUInt32BE() % limit;
  const pick = (items) => items[below(items.length)];
  return {
    below,
    pick,
    chance: (percent) => below(100) < percent,
    /** One key of `weights`, whose values are whole numbers. */
    weighted: (weights) => pick(Object.entries(weights).flatMap(([key, weight]) => Array(weight).fill(key))),
  };
}
