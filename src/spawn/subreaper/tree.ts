import type { Ending, Tree } from "../backend.js";
import { WNOHANG } from "../linux/constants.js";
import { checked, libc } from "../linux/libc.js";
import type { Pidfd } from "../linux/pidfd.js";
import { isRunning, type ProcessIdentity, signalDescendants, statusOf } from "../linux/processes.js";
import { KILLED_CODE, LEFTOVER_GRACE_MS } from "../tree.js";

const PR_SET_CHILD_SUBREAPER: number = 36;
const KILL_AGAIN_MS: number = 20;

/** All that descends from this process. The kernel makes each orphan its child, so when it has none, the tree is empty. */
export class SubreaperTree implements Tree {
  readonly root: Promise<ProcessIdentity | null>;
  readonly ended: Promise<Ending>;
  readonly #commandPid: number;
  /** It also keeps this process alive. */
  readonly #killer: NodeJS.Timeout = setInterval(() => this.#killIfDue(), KILL_AGAIN_MS).unref();
  #killAtMs: number = Number.POSITIVE_INFINITY;
  #code: number | null = null;
  #interrupted: boolean = false;
  #isOver: boolean = false;
  #leftovers: number = 0;

  constructor(spawn: () => Pidfd) {
    checked("prctl", libc().prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0));
    for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => this.terminate(0));
    this.ended = new Promise((resolve) => process.on("SIGCHLD", () => this.#reap(resolve)));
    const { pid } = spawn();
    const status = statusOf(pid);
    this.#commandPid = pid;
    this.root = Promise.resolve(status && { pid, startTicks: status.startTicks });
    this.#killer.ref();
  }

  readonly terminate = (graceMs: number): void => {
    // Afterwards this process starts helpers of its own, which must not be signalled.
    if (this.#isOver) return;
    this.#interrupted ||= this.#code === null && isRunning(this.#commandPid);
    // An order can be read before the SIGCHLD of a command that has already ended.
    if (!this.#interrupted) this.#endLeftovers();
    else if (graceMs > 0) signalDescendants(process.pid, "SIGTERM");
    this.#killAtMs = Math.min(this.#killAtMs, performance.now() + graceMs);
    this.#killIfDue();
  };

  /** Again and again, since a process forked during one sweep is missed by it. */
  #killIfDue(): void {
    if (performance.now() >= this.#killAtMs) signalDescendants(process.pid, "SIGKILL");
  }

  #reap(resolve: (ending: Ending) => void): void {
    const status = new Int32Array(1);
    let pid = libc().waitpid(-1, status, WNOHANG);
    for (; pid > 0; pid = libc().waitpid(-1, status, WNOHANG)) {
      if (pid === this.#commandPid) this.#code ??= exitCodeOf(status[0] as number);
    }
    if (this.#code === null) return;
    if (pid < 0) {
      clearInterval(this.#killer);
      this.#isOver = true;
      process.removeAllListeners("SIGCHLD");
      const [code, interrupted] = [this.#code, this.#interrupted];
      const isKilled = interrupted && code === KILLED_CODE && performance.now() >= this.#killAtMs;
      resolve(
        isKilled ? { kind: "killed" } : { kind: "exited", code, leftovers: this.#leftovers, interrupted },
      );
    } else this.#endLeftovers();
  }

  #endLeftovers(): void {
    if (this.#killAtMs !== Number.POSITIVE_INFINITY) return;
    this.#leftovers = signalDescendants(process.pid, "SIGTERM");
    this.#killAtMs = performance.now() + LEFTOVER_GRACE_MS;
  }
}

/** As a shell gives it. */
function exitCodeOf(status: number): number {
  const signal = status & 0x7f;
  return signal === 0 ? (status >> 8) & 0xff : 128 + signal;
}
