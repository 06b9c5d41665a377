import { setMaxListeners } from "node:events";
import {
  createServer as createHttpServer,
  type Server as HttpServer,
  type IncomingMessage,
  type ServerResponse,
  STATUS_CODES,
} from "node:http";
import { createServer, type Server, type Socket } from "node:net";
import { messageOf } from "../../errors.js";
import type { Destination } from "../../policy/destination.js";
import { type Dialer, Forbidden } from "./dialer.js";
import { forward, parseAuthority, parseTarget } from "./forward.js";
import { parseGreeting, parseRequest, REPLY, replyOf, SOCKS_VERSION } from "./socks.js";
import { splice } from "./splice.js";

const MAX_CONNECTIONS: number = 256;
const MAX_PIPELINED: number = 8;
const ASKED_WITHIN_MS: number = 10_000;
const MAX_HEADER_BYTES: number = 16 * 1024;
const USAGE: string = "Expected CONNECT host:port, or a request for an http:// URL";

/** One entry's way out: HTTP, CONNECT and SOCKS5 on one port. */
export class EntryProxy {
  readonly server: Server = createServer({ allowHalfOpen: true, noDelay: true }, (client) =>
    this.#accept(client),
  );
  readonly #http: HttpServer = createHttpServer({
    maxHeaderSize: MAX_HEADER_BYTES,
    requireHostHeader: false,
    insecureHTTPParser: false,
  });
  readonly #dialer: Dialer;
  readonly #clients: Map<Socket, Client> = new Map();

  constructor(dialer: Dialer) {
    this.#dialer = dialer;
    this.server.maxConnections = MAX_CONNECTIONS;
    this.server.on("error", () => {});
    this.#http.on("request", (request, response) => void this.#request(request, response));
    this.#http.on("connect", ({ url = "" }, client: Socket, head) => {
      if (head.length > 0) client.unshift(head);
      const destination = parseAuthority(url);
      if (destination === null) hangUp(client, httpRefusal(400, USAGE));
      else
        void this.#tunnel(client, destination, "HTTP/1.1 200 OK\r\n\r\n", (error) =>
          httpRefusal(statusOf(error), messageOf(error)),
        );
    });
  }

  close(): void {
    this.server.close();
    for (const client of this.#clients.keys()) client.destroy();
  }

  #accept(socket: Socket): void {
    const client = new Client(socket);
    this.#clients.set(socket, client);
    socket.once("close", () => this.#clients.delete(socket));
    void take(socket, (bytes) => (bytes.length === 0 ? null : { length: 0, first: bytes[0] })).then(
      (peeked) => {
        if (peeked?.first === SOCKS_VERSION) return this.#socks(socket);
        if (peeked === null) return void socket.destroy();
        this.#http.emit("connection", socket);
        return void socket.resume();
      },
    );
  }

  async #socks(client: Socket): Promise<void> {
    const greeting = await take(client, parseGreeting);
    if (!greeting?.isAccepted) return hangUp(client, greeting?.answer ?? "");
    client.write(greeting.answer);
    const request = await take(client, parseRequest);
    if (request === null || "refusal" in request)
      return hangUp(client, replyOf(request?.refusal ?? REPLY.failed));
    await this.#tunnel(client, request.destination, replyOf(REPLY.granted), (error) =>
      replyOf(error instanceof Forbidden ? REPLY.forbidden : REPLY.unreachable),
    );
  }

  async #tunnel(
    socket: Socket,
    destination: Destination,
    granted: string | Buffer,
    refusalOf: (error: unknown) => string | Buffer,
  ): Promise<void> {
    const client = this.#clients.get(socket);
    if (client === undefined) return;
    client.begin();
    try {
      const way = await this.#dialer.dial(destination, "https", client.gone);
      socket.write(granted);
      client.letGo();
      splice(socket, way.socket);
    } catch (error) {
      hangUp(socket, refusalOf(error));
    }
  }

  async #request(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const client = this.#clients.get(request.socket);
    if (client === undefined || client.begin() > MAX_PIPELINED) return void request.socket.destroy();
    response.once("close", () => client.finish());
    const target = parseTarget(request.url ?? "");
    try {
      if (target === null) throw new Error(USAGE);
      await forward(
        request,
        response,
        await this.#dialer.dial(target.destination, "http", client.gone),
        target,
      );
    } catch (error) {
      if (response.headersSent) response.destroy();
      else
        response
          .writeHead(target === null ? 400 : statusOf(error), {
            connection: "close",
            "content-type": "text/plain",
          })
          .end(`${messageOf(error)}.\n`);
    }
  }
}

/** A connection to the proxy. It is dropped when it has gone too long without asking for anything. */
class Client {
  #gone: AbortController | null = new AbortController();
  readonly gone: AbortSignal = (this.#gone as AbortController).signal;
  readonly #patience: NodeJS.Timeout;
  #asking: number = 0;

  constructor(socket: Socket) {
    setMaxListeners(0, this.gone);
    this.#patience = setTimeout(() => this.#asking === 0 && socket.destroy(), ASKED_WITHIN_MS);
    socket
      .on("error", () => {})
      .once("close", () => {
        clearTimeout(this.#patience);
        this.#gone?.abort();
      });
  }

  /** Says how many of its requests are now being served. */
  begin(): number {
    return ++this.#asking;
  }

  finish(): void {
    if (--this.#asking === 0 && !this.gone.aborted) this.#patience.refresh();
  }

  /** From here on a splice ends the other side, after what is still to be written there. */
  letGo(): void {
    this.#gone = null;
  }
}

/** Reads until `parse` has enough, and puts back what it did not use. `null` if the client stops first. */
function take<Parsed extends { readonly length: number }>(
  socket: Socket,
  parse: (bytes: Buffer) => Parsed | null,
): Promise<Parsed | null> {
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

function hangUp(client: Socket, lastWords: string | Buffer): void {
  client.end(lastWords, () => client.destroy());
}

function statusOf(error: unknown): number {
  return error instanceof Forbidden ? 403 : 502;
}

function httpRefusal(status: number, message: string): string {
  return `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\ncontent-type: text/plain\r\n\r\n${message}.\n`;
}
