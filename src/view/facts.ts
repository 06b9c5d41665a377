import { closeSync, readdirSync, readlinkSync, readSync } from "node:fs";
import { openNamed } from "../store/open-named.js";
import { isSameFile, isUnchanged, type Sighting, sight } from "./stamp.js";

const MAX_TEXT_BYTES: number = 256 * 1024;

/** File times are coarse: for this long after a change, a second one may leave the same stamp. */
const RACY_MS: number = 2000;

/** Looks at the file system and remembers what it saw, so that a result can be kept for as long as that holds. */
export class Facts {
  readonly #sightings: Map<string, Sighting> = new Map();
  readonly #checks: (() => boolean)[] = [];

  hold(): boolean {
    return this.#checks.every((check) => check());
  }

  sight(path: string): Sighting {
    const known = this.#sightings.get(path);
    if (known !== undefined) return known;
    const seen = sight(path);
    this.#sightings.set(path, seen);
    this.#checks.push(() => {
      const now = sight(path);
      return isSameFile(seen, now) && modeOf(seen) === modeOf(now);
    });
    return seen;
  }

  target(link: string): string {
    return this.#contents(link, () => readlinkSync(link));
  }

  /** The chosen names in a folder, sorted. */
  names(folder: string, choose: (name: string) => boolean = () => true): string[] {
    const listing = this.#contents(folder, () => readdirSync(folder).filter(choose).sort().join("/"));
    return listing === "" ? [] : listing.split("/");
  }

  /** The start of a regular file at a real path. Anything else reads as empty. */
  text(path: string): string {
    const seen = this.sight(path);
    return typeof seen !== "string" && seen.isFile() ? this.#contents(path, () => readStart(path)) : "";
  }

  #contents(path: string, read: () => string): string {
    let stamp = settledStamp(path);
    const contents = read();
    this.#checks.push(() => {
      if (stamp !== null && isUnchanged(stamp, sight(path))) return true;
      const next = settledStamp(path);
      try {
        if (read() !== contents) return false;
      } catch {
        return false;
      }
      stamp = next;
      return true;
    });
    return contents;
  }
}

function modeOf(seen: Sighting): number {
  return typeof seen === "string" ? 0 : seen.mode;
}

function settledStamp(path: string): Sighting | null {
  const seen = sight(path);
  return typeof seen !== "string" && Date.now() - seen.ctimeMs > RACY_MS ? seen : null;
}

function readStart(path: string): string {
  try {
    const descriptor = openNamed(path);
    try {
      const bytes = Buffer.allocUnsafe(MAX_TEXT_BYTES);
      return bytes.toString("utf8", 0, readSync(descriptor, bytes, 0, bytes.length, 0));
    } finally {
      closeSync(descriptor);
    }
  } catch {
    return "";
  }
}
