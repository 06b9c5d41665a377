import { URL } from "node:url";

const MAX_NAME_LENGTH: number = 253;
const MAX_PORT: number = 65_535;

export const DESTINATION_FORM: string =
  'a destination such as "example.org", "*.example.org:443", "10.0.0.0/8" or "[::1]:8080", with no scheme or path';
export const PUBLICATION_FORM: string = 'a port such as 3000, or "8080:3000" for another port on the host';

export interface Destination {
  /** A name in lower-case ASCII with no final dot, or an address with no brackets. */
  readonly host: string;
  readonly port: number;
}

/** One entry of `sandbox.network`. With no port it covers all. */
export type Allowance = { readonly port: number | null } & (
  | { readonly kind: "any" }
  | { readonly kind: "name" | "beneath"; readonly name: string }
  | { readonly kind: "addresses"; readonly address: string; readonly bits: number }
);

/** The canonical form of a host, or `null` if invalid. `0x7f.1` becomes `127.0.0.1`, as a resolver reads it. */
export function canonicalHost(written: string): string | null {
  const bare = /^\[(.*:.*)\]$/.exec(written)?.[1] ?? written;
  const isV6 = bare.includes(":");
  if (!(isV6 ? /^[\da-f:.]+$/i : /^[\p{L}\p{M}\p{N}_.-]+$/u).test(bare) || bare.length > MAX_NAME_LENGTH + 1)
    return null;
  const hostname = urlOf(`http://${isV6 ? `[${bare}]` : bare}/`)?.hostname;
  if (hostname === undefined) return null;
  if (isV6) return hostname.slice(1, -1);
  const host = hostname.replace(/\.$/, "");
  return /^[\w-]{1,63}(\.[\w-]{1,63})*$/.test(host) && host.length <= MAX_NAME_LENGTH ? host : null;
}

/** Not `URL.canParse`: once optimised, Node 20's misreads letters such as `ü`. */
export function urlOf(text: string): URL | null {
  try {
    return new URL(text);
  } catch {
    return null;
  }
}

/** For a canonical host. */
export function isAddress(host: string): boolean {
  return host.includes(":") || /^[\d.]+$/.test(host);
}

export function spell({ host, port }: Destination): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}

export function portOf(text: string): number | null {
  return /^[1-9]\d{0,4}$/.test(text) && Number(text) <= MAX_PORT ? Number(text) : null;
}

export function parseAllowance(written: string): Allowance | null {
  const [, pattern = "", bits, portText] =
    /^(\[[^\]]*\]|[^:/]+)(?:\/(\d{1,3}))?(?::(\d+))?$/.exec(written) ?? [];
  const port = portText === undefined ? null : portOf(portText);
  if (portText !== undefined && port === null) return null;
  if (pattern === "*" && bits === undefined) return { kind: "any", port };
  const isWildcard = pattern.startsWith("*.");
  const host = canonicalHost(isWildcard ? pattern.slice(2) : pattern);
  if (host === null) return null;
  if (!isAddress(host))
    return bits === undefined ? { kind: isWildcard ? "beneath" : "name", name: host, port } : null;
  const allBits = host.includes(":") ? 128 : 32;
  // "443" would otherwise be read as the address 0.0.1.187.
  if (isWildcard || Number(bits ?? 0) > allBits || (allBits === 32 && host !== pattern)) return null;
  return { kind: "addresses", address: host, bits: Number(bits ?? allBits), port };
}

export function parsePublication(
  written: string,
): { readonly hostPort: number; readonly port: number } | null {
  const [first = "", second = first, ...rest] = written.split(":");
  const [hostPort, port] = [portOf(first), portOf(second)];
  return hostPort === null || port === null || rest.length > 0 ? null : { hostPort, port };
}
