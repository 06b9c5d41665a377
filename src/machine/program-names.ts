import { basename } from "node:path";
import type { Evidence } from "./inputs.js";

const MAX_NAMED: number = 5;

/** What diagnostics say of a command, in place of its arguments. */
export function programsNamed({ programs }: Pick<Evidence, "programs">): string[] {
  const names = programs.map(([name]) => basename(name)).filter((name) => /^[\w.+[-]{1,32}$/.test(name));
  return [...new Set(names)].slice(0, MAX_NAMED);
}
