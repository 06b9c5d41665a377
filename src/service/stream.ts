import { once } from "node:events";
import type { ServerResponse } from "node:http";
import type { Call } from "./calls.js";
import type { Fault, Frame } from "./frames.js";

const HEARTBEAT_MS: number = 15_000;
const HEADERS: Readonly<Record<string, string>> = {
  "content-type": "application/x-ndjson",
  "cache-control": "no-store",
  // nginx would hold the output back.
  "x-accel-buffering": "no",
};

interface StreamOptions {
  readonly call: Call;
  serialise(frame: Frame): string;
  /** Whether the token still holds. */
  isAllowed(): boolean;
}

/** An answer of one JSON frame a line. Its headers wait for the first line, so an early error keeps its status. */
export class FrameStream {
  readonly #response: ServerResponse;
  readonly #options: StreamOptions;

  constructor(response: ServerResponse, options: StreamOptions) {
    this.#response = response;
    this.#options = options;
  }

  get unsentBytes(): number {
    return this.#response.writableLength;
  }

  open(): void {
    this.#write("");
  }

  /** Returns what stops it. */
  keepAlive(): () => void {
    const heartbeat = setInterval(() => this.#write(""), HEARTBEAT_MS);
    return () => clearInterval(heartbeat);
  }

  /** Resolves once the client can take more, or has left. It never rejects. */
  async send(frame: Frame): Promise<void> {
    if (!this.#write(this.#options.serialise(frame)))
      await once(this.#response, "drain", { signal: this.#options.call.left }).catch(() => {});
  }

  /** For frames whose source cannot be slowed. */
  push(frame: Frame): void {
    this.#write(this.#options.serialise(frame));
  }

  /** Ends the stream early. Its client then counts as having left. */
  cut(error: Fault): void {
    this.#begun()?.end(`${this.#options.serialise({ type: "error", error })}\n`);
    this.#options.call.leave();
  }

  /** False if the client is behind. */
  #write(line: string): boolean {
    if (!this.#options.isAllowed())
      this.cut({ code: "unauthorized", message: "The token has been revoked." });
    return this.#begun()?.write(`${line}\n`) ?? true;
  }

  #begun(): ServerResponse | null {
    const response = this.#response;
    if (response.writableEnded || response.destroyed) return null;
    return response.headersSent ? response : response.writeHead(200, HEADERS);
  }
}
