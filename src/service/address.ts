import { isIPv4 } from "node:net";

export type Address = { readonly path: string } | { readonly host: string; readonly port: number };

/** `HOST:PORT`, or a socket's path, which `unix:` may precede. `null` if it is neither. */
export function parseAddress(text: string): Address | null {
  const path = /^unix:(?:\/\/(?=\/))?(.+)|^(\.{0,2}\/.+)/s.exec(text);
  if (path !== null) return { path: path[1] ?? path[2] ?? "" };
  const [, bracketed, host = bracketed, port] =
    /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(text) ?? [];
  return host === undefined || Number(port) > 65_535 ? null : { host, port: Number(port) };
}

/** `host` is as in a URL. No name but `localhost` counts, since a name can be made to lead anywhere. */
export function isLoopback(host: string): boolean {
  return /^(localhost|::1|\[::1\])$/i.test(host) || (host.startsWith("127.") && isIPv4(host));
}
