import { randomUUID } from "node:crypto";
import * as http from "node:http";
import * as https from "node:https";
import { codeOf } from "../errno.js";
import { messageOf, orNull, SallyportError } from "../errors.js";
import { expect } from "../expect.js";
import { isLoopback, parseAddress } from "../service/address.js";
import { MAX_BODY_BYTES, tooLarge } from "../service/body-limit.js";
import type { Fault, Frame } from "../service/frames.js";
import { onAbort } from "../signals.js";
import { Turns } from "./turns.js";

const CONNECT_WITHIN_MS: number = 10_000;
/** Well past the two seconds that a cancelled command gets between TERM and KILL. */
export const ANSWER_WITHIN_MS: number = 10_000;
const CANCEL_AGAIN_MS: number = 50;
/** With the two more connections that a stream may need, these stay under the service's 1,024. */
const MAX_LONG_REQUESTS: number = 256;
const MAX_SHORT_REQUESTS: number = 32;

export interface Target {
  readonly url: string;
  readonly ca: string | Buffer | undefined;
  readonly plaintext: boolean;
}

export interface Sending {
  readonly token: string;
  /** With a body it is a `POST`. */
  readonly body?: object | undefined;
  readonly key?: string | undefined;
  /** Asks the service to cancel the request, which then answers as usual. */
  readonly cancel?: AbortSignal | undefined;
  /** Drops the connection. */
  readonly drop?: AbortSignal | undefined;
  /** It has no `cancel`, and may still take long. */
  readonly mayWait?: boolean;
}

/** HTTP to one service, over connections that are kept open. */
export class Transport {
  readonly #protocol: typeof http | typeof https;
  /** Short requests have connections of their own, so that a cancellation never waits behind what it cancels. */
  readonly #agents: { readonly long: http.Agent; readonly short: http.Agent };
  readonly #turns: Turns = new Turns(MAX_LONG_REQUESTS);
  readonly #open: Set<http.ClientRequest> = new Set();
  readonly #options: http.RequestOptions;
  readonly #prefix: string;

  constructor({ url, ca, plaintext }: Target) {
    const socket = url.startsWith("unix:") ? parseAddress(url) : null;
    const parsed = orNull(() => new URL(socket === null ? url : "http://localhost"));
    const isPlain = parsed?.protocol === "http:";
    expect.that(isPlain || parsed?.protocol === "https:", "url", "http://…, https://… or unix:PATH", url);
    const { hostname, port, pathname } = parsed as URL;
    if (isPlain && !plaintext && !isLoopback(hostname))
      throw expect.error(
        "url: the token would travel in the clear. Use https, or set plaintext if a tunnel encrypts it.",
      );
    this.#protocol = isPlain ? http : https;
    // With a timeout of its own, the agent also closes an idle connection before the service would.
    const agent = (maxSockets: number): http.Agent =>
      new this.#protocol.Agent({ keepAlive: true, timeout: 30_000, maxSockets, maxFreeSockets: 16, ca });
    this.#agents = { long: agent(Number.POSITIVE_INFINITY), short: agent(MAX_SHORT_REQUESTS) };
    this.#options =
      socket && "path" in socket
        ? { socketPath: socket.path }
        : { host: hostname.replace(/^\[|\]$/g, ""), port };
    this.#prefix = pathname.replace(/\/$/, "");
  }

  async json<Value>(path: string, sending: Sending): Promise<Value> {
    const response = await this.#send(path, sending);
    const value = await bodyOf(response);
    if (value === undefined) throw foreign(response);
    return value as Value;
  }

  /** It throws an `error` frame. The caller knows which frame is the last. */
  async *frames(path: string, sending: Sending): AsyncGenerator<Frame> {
    const response = await this.#send(path, { ...sending, mayWait: true });
    let begun = "";
    try {
      for await (const text of response.setEncoding("utf8")) {
        const lines = (text as string).split("\n");
        lines[0] = begun + lines[0];
        begun = lines.pop() ?? "";
        for (const frame of lines.filter(Boolean).map((line): Frame => JSON.parse(line))) {
          if (frame.type === "error") throw new SallyportError(frame.error.code, frame.error.message);
          yield frame;
        }
      }
    } catch (error) {
      throw error instanceof SallyportError ? error : lost(error);
    }
  }

  close(): void {
    for (const request of this.#open) request.destroy(new Error("the client was closed"));
    for (const agent of Object.values(this.#agents)) agent.destroy();
  }

  async #send(
    path: string,
    { token, body, key, cancel, drop, mayWait }: Sending,
  ): Promise<http.IncomingMessage> {
    const [text, callId] = [body && JSON.stringify(body), cancel && randomUUID()];
    // The service would answer mid-write and hang up, which can look like a lost connection.
    if (text && Buffer.byteLength(text) > MAX_BODY_BYTES) throw tooLarge();
    const giveBack = cancel && (await this.#turns.take(cancel));
    const isLong = cancel ? !cancel.aborted : mayWait;
    const headers = {
      authorization: `Bearer ${token}`,
      ...(text && { "content-type": "application/json" }),
      ...(key !== undefined && { "idempotency-key": key }),
      ...(callId && { "call-id": callId }),
      ...(cancel?.aborted && { "call-cancelled": "true" }),
    };
    const request = this.#protocol.request({
      ...this.#options,
      ...{
        agent: isLong ? this.#agents.long : this.#agents.short,
        method: text ? "POST" : "GET",
        path: this.#prefix + path,
        headers,
        signal: drop,
      },
    });
    this.#open.add(request);
    request.once("close", () => {
      this.#open.delete(request);
      giveBack?.();
    });
    if (callId && isLong) this.#cancelOnAbort(request, `/v1/calls/${callId}/cancel`, token, cancel);
    const response = await responseTo(request.end(text));
    if (response.statusCode === 200) return response;
    const { error } = Object(await bodyOf(response)) as { error?: Fault };
    throw typeof error?.code === "string" ? new SallyportError(error.code, error.message) : foreign(response);
  }

  /** The cancellation has its own connection, and may arrive before the request. */
  #cancelOnAbort(
    request: http.ClientRequest,
    path: string,
    token: string,
    cancel: AbortSignal | undefined,
  ): void {
    const stop = onAbort(cancel, () => {
      const timers = [
        setTimeout(() => request.destroy(new Error("it did not cancel in time")), ANSWER_WITHIN_MS),
      ];
      const ask = (): void =>
        void this.json(path, { token, body: {} }).catch(() => {
          if (!request.destroyed) timers.push(setTimeout(ask, CANCEL_AGAIN_MS * timers.length));
        });
      request.once("close", () => timers.map(clearTimeout));
      ask();
    });
    request.once("close", stop);
  }
}

/** `reusedSocket` is false for one that goes straight to a queued request. */
const connected: WeakSet<object> = new WeakSet();

function responseTo(request: http.ClientRequest): Promise<http.IncomingMessage> {
  return new Promise((resolve, reject) => {
    let isConnected = false;
    request.once("socket", (socket) => {
      isConnected = connected.has(socket);
      if (isConnected) return;
      // An answer may come before the whole body is written, and that write can fail after the request has let go.
      socket.on("error", () => {});
      const limit = setTimeout(() => request.destroy(new Error("it timed out")), CONNECT_WITHIN_MS);
      socket
        .once("close", () => clearTimeout(limit))
        .once("encrypted" in socket ? "secureConnect" : "connect", () => {
          isConnected = true;
          connected.add(socket);
          clearTimeout(limit);
          socket.setKeepAlive(true, 30_000);
        });
    });
    request.once("response", resolve).on("error", (error) => {
      const cause = `Cannot reach the service, so nothing was sent: ${codeOf(error) ?? messageOf(error)}.`;
      reject(isConnected ? lost(error) : new SallyportError("unreachable", cause, { cause: error }));
    });
  });
}

/** `undefined` if it is not JSON. */
async function bodyOf(response: http.IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  await new Promise((resolve, reject) => {
    response.on("data", (chunk) => chunks.push(chunk)).on("end", resolve);
    response.on("error", (error) => reject(lost(error)));
  });
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    return undefined;
  }
}

export function lost(cause: unknown): SallyportError {
  const message = `The connection to the service was lost (${messageOf(cause)}). The request may have taken effect.`;
  return new SallyportError("connection-lost", message, { cause });
}

function foreign({ statusCode }: http.IncomingMessage): SallyportError {
  const message = `Something other than the service answered, with HTTP ${statusCode}. The request may have taken effect.`;
  return new SallyportError("connection-lost", message);
}
