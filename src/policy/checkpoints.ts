import type { CheckpointLimits, Policy } from "./types.js";

export const DEFAULT_CHECKPOINTS: NonNullable<Policy["checkpoints"]> = {
  enabled: true,
  maxAgeMs: 7 * 24 * 3_600_000,
  maxBytes: 5 * 1024 ** 3,
  maxFileBytes: 1024 ** 3,
};

export function checkpointsOf({ checkpoints }: Policy): CheckpointLimits & { readonly enabled: boolean } {
  return checkpoints ?? DEFAULT_CHECKPOINTS;
}
