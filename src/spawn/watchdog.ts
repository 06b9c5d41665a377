import type { Socket } from "node:net";
import { Descriptors } from "./linux/descriptors.js";
import type { Pidfd } from "./linux/pidfd.js";
import { posixSpawn } from "./linux/posix-spawn.js";
import { killGroup } from "./linux/processes.js";

const SCRIPT: string = "trap '' HUP INT TERM; read -r _; kill -KILL 0";

/**
 * Ends every entry when the host dies. It leads the process group that each sandbox's init is born
 * into, and blocks on a pipe that only the host holds open. bubblewrap's `--die-with-parent` is
 * armed too late for this: a host killed while the mounts are being made leaves the command running.
 */
export class Watchdog {
  readonly #process: Pidfd;
  readonly #gone: Promise<void>;
  /** A socket, which Node also closes when a worker thread ends. */
  readonly #lifeline: Socket;

  /** The watchdog shares `lease`, so the host counts as alive until its entries have been killed. */
  constructor(shell: string, lease: number | null) {
    const descriptors = new Descriptors();
    try {
      const pipe = descriptors.pipe();
      const nothing = descriptors.nothing();
      this.#process = posixSpawn({
        argv: [shell, "-c", SCRIPT],
        descriptors: [pipe.read, nothing, nothing, lease ?? nothing],
        group: "own-group",
      });
      this.#lifeline = descriptors.writer(pipe.write).unref();
    } finally {
      descriptors.close();
    }
    this.#gone = this.#process.exited().then(() => this.#bury());
    this.#process.holdEventLoop(false);
  }

  get alive(): boolean {
    return !this.#lifeline.destroyed;
  }

  get group(): number {
    return this.#process.pid;
  }

  async close(): Promise<void> {
    this.#process.holdEventLoop(true);
    this.#lifeline.destroy();
    // It may be stopped. Its burial ends the group all the same.
    this.#process.signal("SIGKILL");
    await this.#gone;
  }

  /** No entry runs on without its watchdog. */
  #bury(): void {
    this.#lifeline.destroy();
    killGroup(this.#process);
    this.#process.close();
  }
}
