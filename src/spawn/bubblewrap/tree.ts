import type { Readable } from "node:stream";
import { timeLimit } from "../../time-limit.js";
import type { Ending } from "../backend.js";
import type { Pidfd } from "../linux/pidfd.js";
import {
  isChildless,
  type ProcessIdentity,
  pinProcess,
  pinStrandedInits,
  signalDescendants,
} from "../linux/processes.js";
import { type Status, watchStatus } from "./status.js";

/** How long what a finished command left behind has to clean up. */
const LEFTOVER_GRACE_MS: number = 250;
/** How long a monitor may take to name an init that is to be ended, or to exit after that init. */
const STALL_MS: number = 2000;
const KILL_WAIT_MS: number = 1000;

/**
 * The processes of one sandbox: bubblewrap's monitor outside, its init inside, and the command's
 * beneath that. When the init dies, the kernel kills everything in its PID namespace.
 */
export class SandboxTree {
  readonly root: Promise<ProcessIdentity | null>;
  readonly ended: Promise<Ending>;
  readonly #monitor: Pidfd;
  #init: Pidfd | null = null;
  #initGone: Promise<void> = Promise.resolve();
  #killAtMs: number = Number.POSITIVE_INFINITY;
  #killTimer: NodeJS.Timeout | undefined;
  #killed: boolean = false;
  #commandEnded: boolean = false;

  constructor(monitor: Pidfd, statusPipe: Readable, group: number) {
    const status = watchStatus(statusPipe);
    this.#monitor = monitor;
    this.root = status.initPid.then((pid) => (pid === null ? null : this.#pinInit(pid, group)));
    this.ended = this.#awaitEnd(status, group);
  }

  terminate(graceMs: number): boolean {
    const cancelLimit = timeLimit(STALL_MS, () => {
      this.#killed = true;
      this.#monitor.signal("SIGKILL");
    });
    void this.root.then(() => {
      cancelLimit();
      if (graceMs === 0 || this.#signalCommand() === 0) this.#kill();
      else this.#killAfter(graceMs);
    });
    return !this.#commandEnded;
  }

  #pinInit(pid: number, group: number): ProcessIdentity | null {
    const init = pinProcess(pid, (status) => status.group === group);
    if (init === null) return null;
    this.#init = init.handle;
    this.#initGone = init.handle.exited().then(() => {
      clearTimeout(this.#killTimer);
      this.#init = null;
      init.handle.close();
      if (this.#commandEnded) return;
      void this.ended.then(timeLimit(STALL_MS, () => this.#monitor.signal("SIGKILL")));
    });
    return { pid, startTicks: init.status.startTicks };
  }

  async #awaitEnd({ initPid, exitCode }: Status, group: number): Promise<Ending> {
    await Promise.all([this.#monitor.exited(), this.root]);
    this.#commandEnded = true;
    const monitorWasKilled = this.#monitor.close() === "signalled";
    // An init still being set up would hold the status pipe open for ever.
    if (monitorWasKilled) this.#init?.signal("SIGKILL");
    // A monitor names its init before it wakes it, so one that was never named waits for ever.
    if ((await initPid) === null)
      await Promise.all(pinStrandedInits(group).map((init) => init.kill(KILL_WAIT_MS)));
    const code = await exitCode;
    const killed = this.#killed;

    // An init without children is only taking its mounts apart, which nobody needs to wait for,
    // except a caller who ended the command and relies on nothing being left.
    const endedByItself = code !== null && !killed && this.#killTimer === undefined;
    const isEmpty = endedByItself && this.#init !== null && isChildless(this.#init.pid);
    let leftovers = 0;
    if (isEmpty) {
      this.#kill();
    } else if (this.#killTimer === undefined) {
      leftovers = this.#signalCommand();
      if (leftovers === 0) this.#kill();
      else this.#killAfter(LEFTOVER_GRACE_MS);
    }
    if (!isEmpty) await this.#initGone;

    if (killed && (code === null || code === 137)) return { kind: "killed" };
    if (code !== null) return { kind: "exited", code, leftovers };
    return { kind: monitorWasKilled ? "lost" : "unstarted" };
  }

  /** TERM to bubblewrap itself would kill the command without running its traps. */
  #signalCommand(): number {
    return this.#init === null ? 0 : signalDescendants(this.#init.pid, "SIGTERM");
  }

  #killAfter(graceMs: number): void {
    const atMs = performance.now() + graceMs;
    if (atMs >= this.#killAtMs) return;
    this.#killAtMs = atMs;
    clearTimeout(this.#killTimer);
    this.#killTimer = setTimeout(() => this.#kill(), graceMs);
  }

  #kill(): void {
    this.#killed ||= this.#init !== null;
    this.#init?.signal("SIGKILL");
  }
}
