import type { Damage } from "../breaks.js";
import { parseOrNull } from "../record.js";
import type { Source, Span } from "../source.js";
import type { Fault } from "../types.js";
import { verify } from "../verify.js";

export function nameOfFault({ kind, seq }: Fault): string {
  return `${kind} ${seq}`;
}

/** Those of which no recovery has set the evidence aside. Nothing is pruned while there is one. */
export async function openFaults(
  source: Source,
  onProgress?: Span["onProgress"],
  damage?: Damage,
): Promise<Fault[]> {
  const { faults } = await verify(source, undefined, onProgress, damage);
  const found = faults.filter(({ kind }) => kind !== "lost" && kind !== "damaged");
  if (found.length === 0) return [];
  const recorded = new Set<string>();
  for await (const { body } of source.rows({ holding: '"kind":"recovery"' })) {
    const record = parseOrNull(body);
    if (record?.kind === "recovery") for (const name of record.faults ?? []) recorded.add(name);
  }
  return found.filter((fault) => !recorded.has(nameOfFault(fault)));
}
