import { closeSync, openSync } from "node:fs";
import { checked, libc } from "../spawn/linux/libc.js";
import { bootId } from "../spawn/linux/processes.js";
import type { Lease, Locks } from "./leases.js";

const LOCK_SHARED: number = 1;
const LOCK_EXCLUSIVE: number = 2;
const LOCK_NONBLOCKING: number = 4;

/** A `flock`, which a helper can share. A name begins with the boot's id. */
export const FLOCKS: Locks = {
  prefix: () => `${bootId()}.`,

  take(file: string): Omit<Lease, "name"> {
    const descriptor = openSync(file, "wx", 0o600);
    checked("flock", libc().flock(descriptor, LOCK_EXCLUSIVE | LOCK_NONBLOCKING));
    return { descriptor, close: () => closeSync(descriptor) };
  },

  requireFree(file: string): void {
    const descriptor = openSync(file, "r");
    try {
      checked("flock", libc().flock(descriptor, LOCK_SHARED | LOCK_NONBLOCKING));
    } finally {
      closeSync(descriptor);
    }
  },
};
