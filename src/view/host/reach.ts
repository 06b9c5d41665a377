import { readdirSync, type Stats } from "node:fs";
import { dirname } from "node:path";
import { orNull } from "../../errors.js";
import type { GuardedPath } from "../../machine/inputs.js";
import { STICKY } from "../../paths.js";
import { sight } from "../stamp.js";
import { GLANCE, trace } from "../trace.js";

const MAX_EXAMINED: number = 100_000;

export interface Principal {
  readonly uid: number;
  /** How a path counts that this process cannot examine. "safe" is right only if it runs as `uid`. */
  readonly ifBlocked: "exposed" | "safe";
  mayWrite(path: string, stats: Stats): boolean;
}

/** The first file or folder through which the principal could change or replace one of `guarded`, or `null`. */
export function firstExposed(guarded: readonly GuardedPath[], principal: Principal): string | null {
  const waiting = [...guarded];
  const passed = new Set<string>();
  const entered = new Set<string>();
  let examined = 0;
  // An owner can change the mode. A link has no mode of its own.
  const isOpen = (path: string, stats: Stats): boolean =>
    stats.uid === principal.uid || (!stats.isSymbolicLink() && principal.mayWrite(path, stats));

  const onTheWay = (steps: readonly string[], real: string): string | null => {
    for (const step of ["/", ...steps]) {
      if (passed.has(step) && step !== real) continue;
      const stats = sight(step);
      if (stats === "blocked") return principal.ifBlocked === "safe" ? null : step;
      // What is absent can be made wherever its folder can be written, sticky or not.
      if (stats === "absent") return onTheWay([dirname(step)], dirname(step));
      // In a sticky folder only an entry's owner can replace it, and the next step checks that owner.
      const isSticky = stats.isDirectory() && (stats.mode & STICKY) !== 0 && step !== real;
      if (isSticky ? stats.uid === principal.uid : isOpen(step, stats)) return step;
      passed.add(step);
    }
    return null;
  };

  const beneath = (folder: string): string | null => {
    if (entered.has(folder)) return null;
    entered.add(folder);
    const names = orNull(() => readdirSync(folder));
    if (names === null) return principal.ifBlocked === "safe" ? null : folder;
    for (const name of names) {
      const path = `${folder}/${name}`;
      const stats = sight(path);
      if (stats === "absent" || (stats === "blocked" && principal.ifBlocked === "safe")) continue;
      if (stats === "blocked" || ++examined > MAX_EXAMINED || isOpen(path, stats)) return path;
      if (stats.isSymbolicLink()) waiting.push({ path, deep: true });
      // The packages that we load are guarded paths of their own.
      else if (stats.isDirectory() && name !== "node_modules") folders.push(path);
    }
    return null;
  };

  const folders: string[] = [];
  for (let next = waiting.pop(); next !== undefined; next = waiting.pop()) {
    const { steps, real, stats } = trace(next.path, GLANCE);
    let exposed = onTheWay(steps, real);
    if (next.deep && stats?.isDirectory()) folders.push(real);
    for (let folder = folders.pop(); exposed === null && folder !== undefined; folder = folders.pop()) {
      exposed = beneath(folder);
    }
    if (exposed !== null) return exposed;
  }
  return null;
}
