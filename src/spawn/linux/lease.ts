import { randomUUID } from "node:crypto";
import { closeSync, mkdirSync, openSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../../errors.js";
import { checked, libc } from "./libc.js";
import { bootId } from "./processes.js";

const LOCK_SHARED: number = 1;
const LOCK_EXCLUSIVE: number = 2;
const LOCK_NONBLOCKING: number = 4;

/** Proof of life: a `flock` that the kernel lets go of when its last holder ends, however it ends. */
export interface Lease {
  readonly name: string;
  readonly descriptor: number;
}

/** Call `acquire` and `sweep` under the store's lock, or a new lease could be swept before it is held. */
export class Leases {
  readonly #folder: string;

  constructor(stateFolder: string) {
    this.#folder = join(stateFolder, "leases");
  }

  acquire(): Lease {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    const name = `${bootId()}.${randomUUID()}`;
    const descriptor = openSync(join(this.#folder, name), "wx", 0o600);
    checked("flock", libc().flock(descriptor, LOCK_EXCLUSIVE | LOCK_NONBLOCKING));
    return { name, descriptor };
  }

  release({ name, descriptor }: Lease): void {
    rmSync(join(this.#folder, name), { force: true });
    closeSync(descriptor);
  }

  isFromThisBoot(name: string): boolean {
    return name.startsWith(`${bootId()}.`);
  }

  isHeld(name: string): boolean {
    if (!this.isFromThisBoot(name)) return false;
    let descriptor: number | undefined;
    try {
      descriptor = openSync(join(this.#folder, name), "r");
      checked("flock", libc().flock(descriptor, LOCK_SHARED | LOCK_NONBLOCKING));
      return false;
    } catch (error) {
      // Any other failure leaves the question open, and a doubt must not free an owner.
      return codeOf(error) !== "ENOENT";
    } finally {
      if (descriptor !== undefined) closeSync(descriptor);
    }
  }

  /** Removes the files of leases that nobody holds. */
  sweep(): void {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    for (const name of readdirSync(this.#folder)) {
      if (!this.isHeld(name)) rmSync(join(this.#folder, name), { force: true });
    }
  }
}
