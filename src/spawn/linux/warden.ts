import { closeSync, openSync } from "node:fs";
import { Descriptors } from "./descriptors.js";
import type { Pidfd } from "./pidfd.js";
import { posixSpawn } from "./posix-spawn.js";

const SCRIPT: string = "trap '' HUP INT TERM; read -r _; kill -KILL 0";

/**
 * Ends every entry when the host dies. It leads the process group that each sandbox's init is born
 * into, and blocks on a pipe that only the host holds open. bubblewrap's `--die-with-parent` is
 * armed too late for this: a host killed while the mounts are being made leaves the command running.
 */
export class Warden {
  readonly #process: Pidfd;
  readonly #gone: Promise<void>;
  #lifeline: number | null;

  /** The warden shares `lease`, so the host counts as alive until its entries have been killed. */
  constructor(shell: string, lease: number | null) {
    const descriptors = new Descriptors();
    try {
      const pipe = descriptors.pipe();
      const nothing = descriptors.hold(openSync("/dev/null", "w"));
      this.#process = posixSpawn({
        argv: [shell, "-c", SCRIPT],
        descriptors: [pipe.read, nothing, nothing, lease ?? nothing],
        group: "own-group",
      });
      this.#lifeline = descriptors.take(pipe.write);
    } finally {
      descriptors.close();
    }
    this.#gone = this.#process.exited().then(() => this.#bury());
    this.#process.holdEventLoop(false);
  }

  get alive(): boolean {
    return this.#lifeline !== null;
  }

  get group(): number {
    return this.#process.pid;
  }

  async close(): Promise<void> {
    this.#process.holdEventLoop(true);
    this.#cutLifeline();
    await this.#gone;
  }

  /** No entry runs on without its warden. The group's number is still ours, since its leader is unreaped. */
  #bury(): void {
    this.#cutLifeline();
    try {
      process.kill(-this.group, "SIGKILL");
    } catch {
      // The group is already empty.
    }
    this.#process.close();
  }

  #cutLifeline(): void {
    if (this.#lifeline !== null) closeSync(this.#lifeline);
    this.#lifeline = null;
  }
}
