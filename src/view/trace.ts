import { readlinkSync, type Stats } from "node:fs";
import { dirname, join } from "node:path";
import { isWithinAny, MAX_LINKS } from "../paths.js";
import { type Sighting, sight } from "./stamp.js";

export interface Link {
  readonly path: string;
  readonly target: string;
}

export interface Trace {
  /** Where the path leads, or would lead if it existed. */
  readonly real: string;
  /** `null` if nothing was found there. */
  readonly stats: Stats | null;
  /** The walk was cut short, so something may be there after all. */
  readonly blocked: boolean;
  readonly links: readonly Link[];
  /** Every real path that the walk touched. */
  readonly steps: readonly string[];
}

export interface FileReader {
  sight(path: string): Sighting;
  target(link: string): string;
}

/** Reads the file system directly, with no cache. */
export const GLANCE: FileReader = { sight, target: (link) => readlinkSync(link) };

/** Resolves an absolute path as the kernel does, and records each step. */
export function trace(path: string, reader: FileReader): Trace {
  const links: Link[] = [];
  const steps: string[] = [];
  const ahead = path.split("/").reverse();
  const cutShort = (step: string, blocked: boolean): Trace => {
    return { real: join(step, ahead.reverse().join("/")), stats: null, blocked, links, steps };
  };
  let real = "/";
  for (let name = ahead.pop(); name !== undefined; name = ahead.pop()) {
    if (name === "" || name === ".") continue;
    const step = name === ".." ? dirname(real) : `${real === "/" ? "" : real}/${name}`;
    steps.push(step);
    const seen = reader.sight(step);
    if (typeof seen === "string" || links.length > MAX_LINKS) return cutShort(step, seen === "blocked");
    if (seen.isSymbolicLink()) {
      const target = reader.target(step);
      links.push({ path: step, target });
      ahead.push(...target.split("/").reverse());
      if (target.startsWith("/")) real = "/";
    } else if (ahead.length === 0) return { real: step, stats: seen, blocked: false, links, steps };
    else if (seen.isDirectory()) real = step;
    else return cutShort(step, false);
  }
  const seen = reader.sight(real);
  return { real, stats: typeof seen === "string" ? null : seen, blocked: seen === "blocked", links, steps };
}

/** Whether someone who can write `roots` could change where the path leads, or what is there. */
export function touches({ real, steps }: Trace, roots: readonly string[]): boolean {
  return isWithinAny(real, roots) || steps.some((step) => isWithinAny(step, roots));
}
