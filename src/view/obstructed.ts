import { messageOf } from "../errors.js";
import type { Obstacle } from "../machine/inputs.js";
import { printable } from "../printable.js";

/** Thrown when a view cannot be enforced. */
export class Obstructed extends Error {
  readonly remedy: string;

  constructor(cause: string, remedy: string) {
    super(cause);
    this.remedy = remedy;
  }
}

/** File names are the command's to choose, so both texts are made printable. */
export function obstacle(cause: string, remedy: string): { readonly obstacle: Obstacle } {
  return { obstacle: { cause: printable(cause), remedy: printable(remedy) } };
}

export function obstacleFrom(error: unknown): { readonly obstacle: Obstacle } {
  if (error instanceof Obstructed) return obstacle(error.message, error.remedy);
  return obstacle(
    `The sandbox's files could not be examined: ${messageOf(error)}.`,
    "Check that this user can reach and list that path.",
  );
}
