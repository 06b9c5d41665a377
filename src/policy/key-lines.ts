import type { KeyPath } from "./problems.js";

/** The line on which each key and list item of a document starts. */
export class KeyLines {
  readonly #lines = new Map<string, number>();

  has(path: KeyPath): boolean {
    return this.#lines.has(JSON.stringify(path));
  }

  /** A dotted key also introduces the tables above it. The first mention counts. */
  add(path: KeyPath, line: number): void {
    if (path.length === 0 || this.has(path)) return;
    this.#lines.set(JSON.stringify(path), line);
    this.add(path.slice(0, -1), line);
  }

  /** A key that is missing is reported at the table that lacks it. */
  lineOf(path: KeyPath): number {
    if (path.length === 0) return 1;
    return this.#lines.get(JSON.stringify(path)) ?? this.lineOf(path.slice(0, -1));
  }
}

export interface Document {
  readonly value: unknown;
  readonly locate: () => KeyLines;
}

/** A valid policy nests five deep. */
export const MAX_DEPTH = 16;
