import { once } from "node:events";
import type { ServerResponse } from "node:http";
import type { Frame } from "./frames.js";

const HEARTBEAT_MS: number = 15_000;
const HEADERS: Readonly<Record<string, string>> = {
  "content-type": "application/x-ndjson",
  "cache-control": "no-store",
  // nginx would hold the output back.
  "x-accel-buffering": "no",
};

interface StreamOptions {
  /** A client whose token is revoked counts as having left. */
  readonly left: AbortController;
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
      await once(this.#response, "drain", { signal: this.#options.left.signal }).catch(() => {});
  }

  /** For frames whose source cannot be slowed. */
  push(frame: Frame): void {
    this.#write(this.#options.serialise(frame));
  }

  /** False if the client is behind. */
  #write(line: string): boolean {
    const response = this.#response;
    if (response.writableEnded || response.destroyed) return true;
    if (!response.headersSent) response.writeHead(200, HEADERS);
    if (this.#options.isAllowed()) return response.write(`${line}\n`);
    const error = { code: "unauthorized", message: "The token has been revoked." } as const;
    response.end(`${this.#options.serialise({ type: "error", error })}\n`);
    this.#options.left.abort();
    return true;
  }
}
