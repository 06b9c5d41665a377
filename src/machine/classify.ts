import type { Target } from "../policy/types.js";
import type { OwnerSnapshot, ParsedRequest } from "./inputs.js";

export type Mode = "fresh-instance" | "occupied-container" | "host-native";

export function classify(target: Target, owner: OwnerSnapshot): Mode {
  if (target === "host") return "host-native";
  return owner.instance === null ? "fresh-instance" : "occupied-container";
}

export function mustWait(request: ParsedRequest, owner: OwnerSnapshot): boolean {
  if (!request.wait || request.target === "host") return false;
  return owner.instance !== null || owner.queuedAhead > 0;
}
