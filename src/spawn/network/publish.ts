import { createServer, type Server, Socket } from "node:net";
import { parsePublication } from "../../policy/destination.js";
import { readOrEmpty } from "../linux/processes.js";
import { type InstanceNetwork, SocketHelper } from "./socket-helper.js";
import { splice } from "./splice.js";

const POLL_MS: number = 200;
const MAX_CONNECTIONS: number = 256;
const LISTENING: RegExp = /^ *\d+: [\dA-F]+:([\dA-F]{4}) \S+ 0A /gm;

/**
 * Holds a port on the host's loopback while something in the instance listens behind it, so that owners
 * with one policy can take turns. Every entry of the instance tries, and the first keeps it until it ends.
 */
export class Publisher {
  readonly #inside: InstanceNetwork;
  readonly #servers: Map<number, Server> = new Map();
  readonly #clients: Set<Socket> = new Set();
  readonly #timer: NodeJS.Timeout;
  #helper: SocketHelper | null = null;

  constructor(written: readonly string[], inside: InstanceNetwork) {
    const publications = written.flatMap((entry) => parsePublication(entry) ?? []);
    this.#inside = inside;
    this.#timer = setInterval(() => {
      const tables = ["tcp", "tcp6"].map((name) => readOrEmpty(`/proc/${inside.pid}/net/${name}`)).join("");
      const open = new Set([...tables.matchAll(LISTENING)].map(([, port = ""]) => Number.parseInt(port, 16)));
      for (const { hostPort, port } of publications) {
        if (!open.has(port)) this.#withdraw(hostPort);
        else if (!this.#servers.has(hostPort)) this.#publish(hostPort, port);
      }
    }, POLL_MS);
  }

  close(): void {
    clearInterval(this.#timer);
    for (const hostPort of this.#servers.keys()) this.#withdraw(hostPort);
    for (const client of this.#clients) client.destroy();
    this.#helper?.close();
  }

  #publish(hostPort: number, port: number): void {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) =>
      this.#join(client, port).catch(() => client.destroy()),
    );
    server.maxConnections = MAX_CONNECTIONS;
    // If the port is taken, it is tried again.
    server
      .on("error", () => this.#withdraw(hostPort))
      .listen({ host: "127.0.0.1", port: hostPort, exclusive: true });
    this.#servers.set(hostPort, server);
  }

  #withdraw(hostPort: number): void {
    this.#servers.get(hostPort)?.close();
    this.#servers.delete(hostPort);
  }

  async #join(client: Socket, port: number): Promise<void> {
    this.#clients.add(client.on("error", () => {}).once("close", () => this.#clients.delete(client)));
    if (this.#helper === null || this.#helper.isClosed) this.#helper = new SocketHelper(this.#inside);
    const fd = await this.#helper.connection(port);
    if (fd === null) client.destroy();
    else splice(client, new Socket({ fd, allowHalfOpen: true }).setNoDelay());
  }
}
