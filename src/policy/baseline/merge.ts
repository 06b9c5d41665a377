import { isDeepStrictEqual } from "node:util";
import { printable, shortened } from "../../printable.js";
import { describe } from "../describe.js";
import type { PolicyInput } from "../input.js";
import type { KeyPath, Problem } from "../problems.js";
import { type Key, TABLE_KEYS, TOP_KEYS } from "./keys.js";

type Table = Readonly<Record<string, unknown>>;

const MAX_SHOWN_LENGTH: number = 200;

/** The policy with all that it inherits, and each place where it is looser than the baseline. */
export function merge(own: PolicyInput, baseline: PolicyInput): { merged: PolicyInput; problems: Problem[] } {
  const problems: Problem[] = [];
  const mergeTable = (keys: object, ours: Table, theirs: Table, above: KeyPath): Table => {
    const merged = { ...theirs };
    for (const [name, key] of Object.entries(keys) as [string, Key<unknown>][]) {
      const [value, base = key.fallback] = [ours[name], theirs[name]];
      if (value === undefined) continue;
      const byDefault = theirs[name] === undefined ? " by default" : "";
      for (const { at = [], got, expected } of key.object(value, base, baseline)) {
        const has = base === undefined ? "leaves it out" : `has ${shown(base)}${byDefault}`;
        const message = `${shown(got)} would loosen the baseline, which ${has}; expected ${expected}`;
        problems.push({ path: [...above, name, ...at], message });
      }
      merged[name] = key.merge?.(value, base, baseline) ?? value;
    }
    return merged;
  };
  const tables = (Object.keys(TABLE_KEYS) as (keyof typeof TABLE_KEYS)[]).flatMap((name) => {
    const ours = own[name];
    return ours ? [[name, mergeTable(TABLE_KEYS[name], ours, baseline[name] ?? {}, [name])]] : [];
  });
  const merged = { ...mergeTable(TOP_KEYS, { ...own }, { ...baseline }, []), ...Object.fromEntries(tables) };
  return { merged, problems: [...problems, ...takenIds(own, baseline)] };
}

/** A credential or a record that names a baseline's rule must mean that rule. */
function takenIds(own: PolicyInput, { rule = [], file_rule = [] }: PolicyInput): Problem[] {
  const taken = new Map([...rule, ...file_rule].map((each) => [each.id, each]));
  return (["rule", "file_rule"] as const).flatMap((key) =>
    (own[key] ?? []).flatMap((each, index) => {
      const { id } = each;
      if (id === undefined || !taken.has(id) || isDeepStrictEqual(each, taken.get(id))) return [];
      const message = `the baseline has a rule ${describe(id)}, which cannot be replaced; expected the same rule, or another id`;
      return { path: [key, index, "id"], message };
    }),
  );
}

function shown(value: unknown): string {
  return printable(shortened(JSON.stringify(value), MAX_SHOWN_LENGTH));
}
