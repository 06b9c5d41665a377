import { closeSync, constants, existsSync, openSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Instances } from "../spawn/backend.js";

/** Frees instances whose holders died while no broker was there to be told. */
export async function sweepInstances(state: string, instances: Instances): Promise<void> {
  const folder = join(state, "instances");
  for (const id of existsSync(folder) ? readdirSync(folder) : []) {
    if (!hasReader(join(folder, id, "use"))) await instances.release(id, null);
  }
}

function hasReader(fifo: string): boolean {
  try {
    closeSync(openSync(fifo, constants.O_WRONLY | constants.O_NONBLOCK));
    return true;
  } catch {
    return false;
  }
}
