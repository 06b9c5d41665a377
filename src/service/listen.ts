import { once } from "node:events";
import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import type { AddressInfo, Socket } from "node:net";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { createSecureContext } from "node:tls";
import { codeOf } from "../errno.js";
import { messageOf } from "../errors.js";
import { expect } from "../expect.js";
import { listenAt } from "../spawn/linux/listener.js";
import { markServicePort } from "../spawn/network/service-mark.js";
import { CLIENT_STATUS } from "./access.js";
import type { Address } from "./address.js";
import type { Fault } from "./frames.js";

const MAX_CONNECTIONS: number = 1024;
/** This many more are told so. Any beyond them are closed unanswered. */
const MAX_TURNED_AWAY: number = 1024;
const TURNED_AWAY_MS: number = 1000;
/** A busy service must not be taken for a dead one, and cancelling makes room. */
const ALWAYS_SERVED: RegExp = /^\/(healthz|metrics|v1\/calls\/[^/]+\/cancel)$/;
const RELOAD_TLS_MS: number = 60_000;
const LIMITS: https.ServerOptions = {
  handshakeTimeout: 10_000,
  headersTimeout: 10_000,
  requestTimeout: 30_000,
  connectionsCheckingInterval: 1000,
  // Longer than common proxies keep an idle connection, so that it is never closed under a request.
  keepAliveTimeout: 65_000,
  // A client that vanished is noticed even while its command is silent.
  keepAlive: true,
  keepAliveInitialDelay: 30_000,
};

export interface ListenOptions {
  readonly address: Address;
  readonly socketMode: number;
  readonly tls: { readonly cert: string; readonly key: string } | null;
  log(line: string): void;
}

export interface Listening {
  readonly url: string;
  connections(): number;
  /** Answers that are being sent get `withinMs` to go out. */
  close(withinMs: number): Promise<void>;
}

export async function listen(options: ListenOptions, onRequest: http.RequestListener): Promise<Listening> {
  const { address, socketMode, tls, log } = options;
  const cleanUps: (() => unknown)[] = [];
  const close = async (withinMs: number): Promise<void> => {
    const limit = setTimeout(() => server.closeAllConnections(), withinMs);
    const idle = setInterval(() => server.closeIdleConnections(), 20);
    // One that is still shaking hands is not yet the HTTP server's to close.
    await Promise.race([
      new Promise((closed) => server.close(closed)),
      sleep(2 * withinMs, null, { ref: false }),
    ]);
    clearTimeout(limit);
    clearInterval(idle);
    for (const cleanUp of cleanUps) cleanUp();
  };
  const server = tls === null ? http.createServer(LIMITS) : secureServer(tls, log, cleanUps);
  const connections = limitConnections(server, onRequest);
  server.on("clientError", (error, socket) => turnAway(socket, faultOf(error)));
  try {
    if ("path" in address) {
      const listener = await listenAt(address.path, socketMode);
      cleanUps.push(listener.unlink);
      await once(server.listen({ fd: listener.descriptor }), "listening");
      return { url: `unix:${listener.path}`, connections, close };
    }
    await once(server.listen(address), "listening");
    const { address: host, port, family } = server.address() as AddressInfo;
    const mark = await markServicePort(port);
    cleanUps.push(() => mark.close());
    return {
      url: `${tls ? "https" : "http"}://${family === "IPv6" ? `[${host}]` : host}:${port}`,
      connections,
      close,
    };
  } catch (error) {
    await close(0);
    const cause =
      codeOf(error) === "EADDRINUSE"
        ? "the port is in use, there or by a service at another address"
        : messageOf(error);
    throw expect.error(`--listen: cannot listen there: ${cause}.`);
  } finally {
    // Such as a lack of descriptors. It goes on listening.
    server.on("error", (error) => log(`Cannot accept a connection: ${messageOf(error)}`));
  }
}

function secureServer(
  files: NonNullable<ListenOptions["tls"]>,
  log: ListenOptions["log"],
  cleanUps: (() => unknown)[],
): https.Server {
  const server = https.createServer(LIMITS);
  const load = (): void => {
    try {
      const pair = { cert: readFileSync(files.cert), key: readFileSync(files.key) };
      // A failure in `setSecureContext` itself would leave the server half changed.
      createSecureContext(pair);
      server.setSecureContext(pair);
    } catch (error) {
      throw expect.error(
        `--tls-cert and --tls-key must name a certificate and its key, as PEM: ${messageOf(error)}`,
      );
    }
  };
  load();
  const reload = setInterval(() => {
    try {
      load();
    } catch (error) {
      log(`The earlier certificate stays in use. ${messageOf(error)}`);
    }
  }, RELOAD_TLS_MS);
  cleanUps.push(() => clearInterval(reload));
  return server;
}

/** Gives what counts the connections. */
function limitConnections(server: http.Server, onRequest: http.RequestListener): () => number {
  const [served, extra] = [new Set<Socket>(), new WeakMap<Socket, NodeJS.Timeout>()];
  const full: Fault = {
    code: "unavailable",
    message: `The service has ${MAX_CONNECTIONS} connections already. Nothing was started.`,
  };
  server.maxConnections = MAX_CONNECTIONS + MAX_TURNED_AWAY;
  server.on(server instanceof https.Server ? "secureConnection" : "connection", (socket: Socket) => {
    if (served.size < MAX_CONNECTIONS) served.add(socket.once("close", () => served.delete(socket)));
    else extra.set(socket, setTimeout(() => turnAway(socket, full), TURNED_AWAY_MS).unref());
  });
  server.on("request", (request, response) => {
    const limit = extra.get(request.socket);
    if (limit === undefined) return onRequest(request, response);
    if (ALWAYS_SERVED.test(request.url ?? ""))
      return onRequest(request, response.setHeader("connection", "close"));
    clearTimeout(limit);
    request.resume();
    turnAway(request.socket, full);
  });
  return () => served.size;
}

function faultOf(error: Error): Fault {
  if (codeOf(error) === "ERR_HTTP_REQUEST_TIMEOUT")
    return { code: "too-slow", message: "The headers took over 10 seconds to arrive, or the body over 30." };
  if (codeOf(error) === "HPE_HEADER_OVERFLOW")
    return { code: "too-large", message: "The headers are too large." };
  return { code: "invalid-request", message: "This is not an HTTP request that the service can read." };
}

/** Closing at once, with a request unread, would reset the connection and lose the answer. */
function turnAway(socket: Duplex, error: Fault): void {
  const [status = 400, body] = [CLIENT_STATUS[error.code], `${JSON.stringify({ error })}\n`];
  const head = `HTTP/1.1 ${status} ${http.STATUS_CODES[status]}\r\nconnection: close\r\ncontent-type: application/json`;
  if (!socket.writable) return void socket.destroy();
  socket.end(`${head}\r\ncontent-length: ${body.length}\r\n\r\n${body}`);
  setTimeout(() => socket.destroy(), TURNED_AWAY_MS).unref();
}
