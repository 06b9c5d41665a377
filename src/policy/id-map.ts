import { MAX_UID } from "./bounds.js";
import type { IdMap, IdRange } from "./types.js";

export const ID_RANGE_FORM: string = '"INSIDE:HOST:COUNT" such as "0:100000:65536", with HOST above 0';

export function parseIdRange(text: string): IdRange | null {
  const [inside = -1, host = 0, count = 0] = /^\d+:\d+:\d+$/.test(text) ? text.split(":").map(Number) : [];
  const fits = host > 0 && count > 0 && Math.max(inside, host) + count - 1 <= MAX_UID;
  return fits ? { inside, host, count } : null;
}

export function parseIdMap(texts: readonly string[] = []): IdMap | null {
  const [first, ...rest] = texts.flatMap((text) => parseIdRange(text) ?? []);
  return first === undefined ? null : [first, ...rest];
}

export function hasOverlap(ranges: readonly IdRange[]): boolean {
  const meet = (one: IdRange, other: IdRange, side: "inside" | "host"): boolean =>
    one[side] < other[side] + other.count && other[side] < one[side] + one.count;
  return ranges.some((one, place) =>
    ranges.slice(0, place).some((other) => meet(one, other, "inside") || meet(one, other, "host")),
  );
}
