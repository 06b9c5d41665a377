import { type IncomingHttpHeaders, type IncomingMessage, request, type ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { canonicalHost, type Destination, portOf } from "../../policy/destination.js";
import type { Way } from "./dialer.js";
import { authorizationFor } from "./upstream.js";

const HOP_BY_HOP: readonly string[] = [
  "connection",
  "keep-alive",
  "proxy-authorization",
  "proxy-connection",
  "te",
  "upgrade",
  "expect",
];

/** `host:port`, as CONNECT gives it. */
export function parseAuthority(authority: string, defaultPort: string = ""): Destination | null {
  const [, written = "", portText = defaultPort] = /^(\[[^\]]*\]|[^:]*)(?::(\d+))?$/.exec(authority) ?? [];
  const [host, port] = [canonicalHost(written), portOf(portText)];
  return host === null || port === null ? null : { host, port };
}

/** The target of a plain request to a proxy. Credentials in it are refused, since parsers differ on where they end. */
export function parseTarget(
  target: string,
): { destination: Destination; authority: string; path: string } | null {
  const [, authority = "", path = ""] = /^http:\/\/([^/?#]*)([!-~]*)$/i.exec(target) ?? [];
  const destination = parseAuthority(authority, "80");
  return destination && { destination, authority, path: path.startsWith("/") ? path : `/${path}` };
}

/** Passes one plain request on. Its Host header becomes the host that was judged. */
export function forward(
  incoming: IncomingMessage,
  response: ServerResponse,
  { socket, upstream }: Way,
  { authority, path }: { authority: string; path: string },
): Promise<void> {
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
      .once("close", () => response.headersSent || reject(new Error("the server gave no answer")));
    outgoing.on("response", async (answer) => {
      try {
        const { "transfer-encoding": _framing, ...headers } = endToEnd(answer.headers);
        await pipeline(answer, response.writeHead(answer.statusCode ?? 502, headers));
        resolve();
      } catch (error) {
        reject(error);
      }
    });
    incoming.pipe(outgoing);
  });
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.includes(name)));
}
