import { readlinkSync } from "node:fs";
import { messageOf } from "../errors.js";
import type { Obstacle } from "../machine/inputs.js";
import { sendWith } from "../spawn/linux/ancillary.js";
import { Descriptors } from "../spawn/linux/descriptors.js";
import { type Poll, whenReadable } from "../spawn/linux/poll.js";
import { accept, type Credentials, peerOf } from "../spawn/linux/unix-socket.js";
import { encodeFrame } from "../spawn/remote/frame.js";
import type { Listener } from "./listener.js";
import { receiveRequest } from "./receive.js";
import type { Service } from "./service.js";

const MAX_CONNECTIONS: number = 1024;
/** Connections that have not yet sent their request. Each may hold a whole frame in memory. */
const MAX_PENDING: number = 64;
const ACCEPTS_PER_TURN: number = 32;
const PAUSE_AFTER_FAILURE_MS: number = 100;

/** Takes connections, and turns away those that may not speak before reading a byte of theirs. */
export class Server {
  readonly #listener: Listener;
  readonly #allowed: ReadonlySet<number>;
  readonly #service: Service;
  readonly #log: (line: string) => void;
  #poll: Poll | null = null;
  #connections: number = 0;
  #pending: number = 0;

  constructor(listener: Listener, allowed: readonly number[], service: Service, log: (line: string) => void) {
    this.#listener = listener;
    this.#allowed = new Set(allowed);
    this.#service = service;
    this.#log = log;
    this.#awaitConnections();
  }

  close(): void {
    this.#poll?.close();
    this.#poll = null;
    this.#listener.close();
  }

  #awaitConnections(): void {
    this.#poll?.close();
    this.#poll = whenReadable(this.#listener.descriptor, () => {
      const again = (): void => void (this.#poll !== null && this.#awaitConnections());
      if (this.#acceptSome()) setImmediate(again);
      else setTimeout(again, PAUSE_AFTER_FAILURE_MS);
    });
  }

  #acceptSome(): boolean {
    try {
      for (let count = 0; count < ACCEPTS_PER_TURN; count++) {
        const socket = accept(this.#listener.descriptor);
        if (socket === null) break;
        void this.#serve(socket);
      }
      return true;
    } catch (error) {
      this.#log(messageOf(error));
      return false;
    }
  }

  async #serve(socket: number): Promise<void> {
    const held = new Descriptors();
    held.hold(socket);
    this.#connections += 1;
    try {
      const peer = peerOf(socket);
      const refusal = this.#refusalOf(peer);
      sendWith(socket, encodeFrame(refusal ?? this.#service.hello), []);
      if (refusal !== null) return this.#log(refusal.obstacle.cause);
      this.#pending += 1;
      const received = await receiveRequest(socket, held).finally(() => {
        this.#pending -= 1;
      });
      if ("obstacle" in received) return this.#log(`UID ${peer.uid}: ${received.obstacle.cause}`);
      await this.#service.carryOut(received.found, held);
    } catch (error) {
      this.#log(messageOf(error));
    } finally {
      this.#connections -= 1;
      held.close();
    }
  }

  #refusalOf(peer: Credentials): { type: "refused"; obstacle: Obstacle; busy?: true } | null {
    if (!this.#allowed.has(peer.uid) || isOurCommand(peer)) {
      const obstacle = {
        cause: `UID ${peer.uid} may not use this broker.`,
        remedy: "Name the gate's UID with `--allow-uid`.",
      };
      return { type: "refused", obstacle };
    }
    if (this.#connections <= MAX_CONNECTIONS && this.#pending < MAX_PENDING) return null;
    return {
      type: "refused",
      busy: true,
      obstacle: { cause: "The broker has too many connections.", remedy: "Try again later." },
    };
  }
}

/** Our own UID may be on the list, and our commands have it too. They live in other user namespaces. */
function isOurCommand({ uid, pid }: Credentials): boolean {
  try {
    return (
      uid === process.geteuid?.() &&
      readlinkSync(`/proc/${pid}/ns/user`) !== readlinkSync("/proc/self/ns/user")
    );
  } catch {
    return true;
  }
}
