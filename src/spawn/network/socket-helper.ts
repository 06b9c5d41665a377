import { receiveWith, sendWith } from "../linux/ancillary.js";
import { F_SETFL } from "../linux/constants.js";
import { Descriptors } from "../linux/descriptors.js";
import { checked, libc } from "../linux/libc.js";
import type { Pidfd } from "../linux/pidfd.js";
import { readableWithin } from "../linux/poll.js";
import { type Argv, posixSpawn } from "../linux/posix-spawn.js";
import { openSocketPair } from "../linux/unix-socket.js";
import { ownScript } from "../own-script.js";

const ANSWERED_WITHIN_MS: number = 20_000;

/** An instance's network namespace, as far as it is needed here. */
export interface InstanceNetwork {
  readonly nsenter: string;
  /** A process that lives there. */
  readonly pid: number;
  /** The process group of a watchdog. */
  readonly group: number;
  pin(opened: Descriptors): { readonly user: number; readonly net: number };
}

/**
 * A socket stays in the namespace where it was made, so no relay such as `socat` has to copy the traffic.
 * A process with threads, as Node is, cannot enter a user namespace, so a helper makes the sockets.
 */
export class SocketHelper {
  readonly #opened: Descriptors = new Descriptors();
  readonly #socket: number;
  readonly #process: Pidfd;
  #line: Promise<unknown> = Promise.resolve();
  #isClosed: boolean = false;

  constructor({ nsenter, group, pin }: InstanceNetwork) {
    const passing = new Descriptors();
    try {
      const [ours, theirs] = openSocketPair().map((end) => passing.hold(end)) as [number, number];
      checked("fcntl", libc().fcntl(theirs, F_SETFL, 0));
      const [{ user, net }, nothing] = [pin(passing), passing.nothing()];
      const argv: Argv = [
        nsenter,
        "--user=/proc/self/fd/3",
        "--net=/proc/self/fd/4",
        "--preserve-credentials",
        "--",
        ...ownScript("spawn/network/socket-helper-main.js"),
      ];
      this.#process = posixSpawn({ argv, descriptors: [theirs, nothing, nothing, user, net], group });
      this.#process.abandon();
      this.#socket = this.#opened.hold(passing.take(ours));
    } finally {
      passing.close();
    }
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** A socket that listens on a free port of the instance's loopback. */
  listener(): Promise<number | null> {
    return this.connection(0);
  }

  /** A socket that is connected to this port there, or `null`. */
  connection(port: number): Promise<number | null> {
    const answer = this.#line.then(() => this.#ask(port));
    this.#line = answer;
    return answer;
  }

  close(): void {
    this.#isClosed = true;
    this.#process.signal("SIGKILL");
    void this.#line.then(() => this.#opened.close());
  }

  async #ask(port: number): Promise<number | null> {
    try {
      if (this.#isClosed) return null;
      sendWith(this.#socket, Buffer.of(port >> 8, port & 0xff), []);
      const answer = (await readableWithin(this.#socket, ANSWERED_WITHIN_MS))
        ? receiveWith(this.#socket)
        : null;
      if (answer?.bytes.length) return answer.descriptors[0] ?? null;
    } catch {
      // It has died.
    }
    // A late answer would be taken for the next one.
    this.close();
    return null;
  }
}
