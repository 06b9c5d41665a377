import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../errno.js";
import { DATABASE_LOCKS } from "./database-locks.js";
import { FLOCKS } from "./flocks.js";

/** Proof of life: a lock that the kernel lets go of when its last holder ends, however it ends. */
export interface Lease {
  readonly name: string;
  /** For a helper to hold too, where that can be done. */
  readonly descriptor: number | null;
  close(): void;
}

/** One system's way to lock a file. */
export interface Locks {
  prefix(): string;
  take(file: string): Omit<Lease, "name">;
  /** Throws if the file is locked, or absent. */
  requireFree(file: string): void;
}

export class Leases {
  readonly #folder: string;
  readonly #locks: Locks = process.platform === "linux" ? FLOCKS : DATABASE_LOCKS;
  #own: Lease | null = null;

  constructor(stateFolder: string) {
    this.#folder = join(stateFolder, "leases");
  }

  /**
   * Ours, taken at first need, so that a gate that only refuses leaves nothing but records. Make the first call
   * under the store's lock, or another process could remove the new file before it is held.
   */
  own(): Lease {
    if (this.#own !== null) return this.#own;
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    for (const name of readdirSync(this.#folder)) if (!this.isHeld(name)) this.#remove(name);
    const name = this.#locks.prefix() + randomUUID();
    this.#own = { name, ...this.#locks.take(join(this.#folder, name)) };
    return this.#own;
  }

  close(): void {
    this.#own?.close();
    if (this.#own !== null) this.#remove(this.#own.name);
    this.#own = null;
  }

  isFromThisBoot(name: string): boolean {
    return name.startsWith(this.#locks.prefix());
  }

  isHeld(name: string): boolean {
    if (name === this.#own?.name) return true;
    if (!this.isFromThisBoot(name)) return false;
    try {
      this.#locks.requireFree(join(this.#folder, name));
      return false;
    } catch (error) {
      // Any other failure leaves the question open, and a doubt must not free an owner.
      return codeOf(error) !== "ENOENT";
    }
  }

  #remove(name: string): void {
    try {
      rmSync(join(this.#folder, name), { force: true });
    } catch {
      // Windows keeps a file that another process is looking at. It is removed when the next lease is taken.
    }
  }
}
