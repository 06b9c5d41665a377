import { createServer, type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { messageOf } from "../../errors.js";
import type { Answers, Client } from "./client.js";
import { type Dialer, Forbidden } from "./dialer.js";
import { forward, parseAuthority, parseTarget } from "./forward.js";

const MAX_PIPELINED: number = 8;
const MAX_HEADER_BYTES: number = 16 * 1024;
const USAGE: string = "Expected CONNECT host:port, or a request for an http:// URL";
const ANSWERS: Answers = {
  granted: "HTTP/1.1 200 OK\r\n\r\n",
  refusalOf: (error) => refusal(statusOf(error), messageOf(error)),
};

/** Serves the clients that speak HTTP: plain requests and CONNECT. Node's parser reads them. */
export function httpProxy(dialer: Dialer): (client: Client) => void {
  const clients = new WeakMap<Duplex, Client>();
  const server = createServer({
    maxHeaderSize: MAX_HEADER_BYTES,
    requireHostHeader: false,
    insecureHTTPParser: false,
  })
    .on("request", (request, response) => serveRequest(request, response).catch(() => response.destroy()))
    .on("connect", serveConnect);

  function serveConnect({ url: authority = "" }: IncomingMessage, socket: Duplex, head: Buffer): void {
    const [client, destination] = [clients.get(socket), parseAuthority(authority)];
    if (head.length > 0) socket.unshift(head);
    if (destination === null) client?.hangUp(refusal(400, USAGE));
    else void client?.tunnel(() => dialer.dial(destination, "https", client.gone), ANSWERS);
  }

  async function serveRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const client = clients.get(request.socket);
    if (client === undefined || client.begin() > MAX_PIPELINED) return void request.socket.destroy();
    response.once("close", () => client.finish());
    const target = parseTarget(request.url ?? "");
    if (target === null) return refuse(response, 400, USAGE);
    // The host's own proxy would echo the request, with its credentials.
    if (request.method === "TRACE") return refuse(response, 405, "TRACE is not passed on");
    try {
      const way = await dialer.dial(target.destination, "http", client.gone);
      await forward(request, response, way, target);
    } catch (error) {
      if (response.headersSent) response.destroy();
      else refuse(response, statusOf(error), messageOf(error));
    }
  }

  return (client) => {
    clients.set(client.socket, client);
    server.emit("connection", client.socket);
    client.socket.resume();
  };
}

function statusOf(error: unknown): number {
  return error instanceof Forbidden ? 403 : 502;
}

function refuse(response: ServerResponse, status: number, message: string): void {
  response
    .writeHead(status, STATUS_CODES[status], { connection: "close", "content-type": "text/plain" })
    .end(`${message}.\n`);
}

/** For a socket that Node's server has let go of. */
function refusal(status: number, message: string): string {
  return `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\ncontent-type: text/plain\r\n\r\n${message}.\n`;
}
