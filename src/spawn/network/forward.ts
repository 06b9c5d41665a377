import { type IncomingHttpHeaders, type IncomingMessage, request, type ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { canonicalHost, type Destination, portOf, spell } from "../../policy/destination.js";
import type { Way } from "./dialer.js";
import { authorizationFor } from "./upstream.js";

const HOP_BY_HOP: readonly string[] = [
  "connection",
  "keep-alive",
  "proxy-authorization",
  "proxy-connection",
  "te",
  "trailer",
  "upgrade",
  "expect",
];

interface Target {
  readonly destination: Destination;
  readonly path: string;
}

/** `host:port`, as CONNECT gives it. */
export function parseAuthority(authority: string, defaultPort: string = ""): Destination | null {
  const [, written = "", portText = defaultPort] = /^(\[[^\]]*\]|[^:]*)(?::(\d+))?$/.exec(authority) ?? [];
  const [host, port] = [canonicalHost(written), portOf(portText)];
  return host === null || port === null ? null : { host, port };
}

/** The target of a plain request to a proxy. Credentials in it are refused, since parsers differ on where they end. */
export function parseTarget(target: string): Target | null {
  const [, authority = "", path = ""] = /^http:\/\/([^/?#]*)([!-~]*)$/i.exec(target) ?? [];
  const destination = parseAuthority(authority, "80");
  return destination && { destination, path: path.startsWith("/") ? path : `/${path}` };
}

/** Passes one plain request on. It names the host as it was judged, so that nobody further on can read another. */
export function forward(
  incoming: IncomingMessage,
  response: ServerResponse,
  { socket, upstream }: Way,
  { destination, path }: Target,
): Promise<void> {
  const authority = spell(destination).replace(/:80$/, "");
  return new Promise((resolve, reject) => {
    const outgoing = request({
      method: incoming.method,
      path: upstream === null ? path : `http://${authority}${path}`,
      headers: {
        ...endToEnd(incoming.headers),
        host: authority,
        ...(upstream && authorizationFor(upstream)),
      },
      createConnection: () => socket,
    });
    response.once("close", () => socket.destroy());
    outgoing
      .on("error", reject)
      .once("close", () => response.headersSent || reject(new Error("The server gave no answer")));
    outgoing.on("response", async (answer) => {
      try {
        // Its page of refusal may quote the credentials.
        if (upstream !== null && answer.statusCode === 407)
          throw new Error("The host's own proxy answered 407");
        const { "transfer-encoding": _framing, ...headers } = endToEnd(answer.headers);
        await pipeline(answer, response.writeHead(answer.statusCode ?? 502, headers));
        resolve();
      } catch (error) {
        reject(error);
      }
    });
    // The body keeps the client's framing.
    outgoing.useChunkedEncodingByDefault = false;
    // Node throws on headers that it dislikes. Inside `pipe`, nothing could catch that.
    outgoing.flushHeaders();
    incoming.pipe(outgoing);
  });
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.includes(name)));
}
