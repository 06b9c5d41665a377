import type { Obstacle } from "../machine/inputs.js";
import type { Diagnosis } from "./types.js";

export function obstructed(
  name: string,
  status: Diagnosis["status"],
  { cause, remedy }: Obstacle,
): Diagnosis {
  return { name, status, message: cause, remedy };
}
