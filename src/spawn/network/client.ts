import { setMaxListeners } from "node:events";
import type { Socket } from "node:net";
import type { Way } from "./dialer.js";
import { splice } from "./splice.js";

/** How a protocol says that a tunnel is open, or why it is not. */
export interface Answers {
  readonly granted: string | Buffer;
  refusalOf(error: unknown): string | Buffer;
}

/** A connection to the proxy. It is dropped when it has gone too long without asking for anything. */
export class Client {
  readonly socket: Socket;
  readonly #gone: AbortController = new AbortController();
  readonly #patience: NodeJS.Timeout;
  #asking: number = 0;
  #isSpliced: boolean = false;

  constructor(socket: Socket, patienceMs: number) {
    this.socket = socket;
    setMaxListeners(0, this.gone);
    this.#patience = setTimeout(() => this.#asking === 0 && socket.destroy(), patienceMs);
    socket
      .on("error", () => {})
      .once("close", () => {
        clearTimeout(this.#patience);
        // A splice ends the other side itself, after what is still to be written there.
        if (!this.#isSpliced) this.#gone.abort();
      });
  }

  get gone(): AbortSignal {
    return this.#gone.signal;
  }

  /** Says how many of its requests are now being served. */
  begin(): number {
    return ++this.#asking;
  }

  finish(): void {
    if (--this.#asking === 0 && !this.socket.destroyed) this.#patience.refresh();
  }

  async tunnel(dial: () => Promise<Way>, { granted, refusalOf }: Answers): Promise<void> {
    // Nothing would close the connections of requests that are still being served.
    if (this.begin() > 1) return void this.socket.destroy();
    try {
      const way = await dial();
      this.socket.write(granted);
      this.#isSpliced = true;
      splice(this.socket, way.socket);
    } catch (error) {
      this.finish();
      this.hangUp(refusalOf(error));
    }
  }

  /** Reads until `parse` has enough, and puts back what it did not use. `null` if the client stops first. */
  take<Parsed extends { readonly length: number }>(
    parse: (bytes: Buffer) => Parsed | null,
  ): Promise<Parsed | null> {
    const { socket } = this;
    return new Promise((resolve) => {
      let bytes = Buffer.alloc(0);
      const settle = (parsed: Parsed | null): void => {
        socket.pause().off("data", onData).off("end", onEnd).off("close", onEnd);
        if (parsed !== null && parsed.length < bytes.length) socket.unshift(bytes.subarray(parsed.length));
        resolve(parsed);
      };
      const onEnd = (): void => settle(null);
      const onData = (chunk: Buffer): void => {
        bytes = Buffer.concat([bytes, chunk]);
        const parsed = parse(bytes);
        if (parsed !== null) settle(parsed);
      };
      socket.on("data", onData).once("end", onEnd).once("close", onEnd).resume();
    });
  }

  hangUp(lastWords: string | Buffer): void {
    this.socket.end(lastWords, () => this.socket.destroy());
  }
}
