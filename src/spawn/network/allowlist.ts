import ipaddr from "ipaddr.js";
import { type Allowance, type Destination, isAddress, parseAllowance } from "../../policy/destination.js";
import { isRealAddress } from "../landlock/localhost.js";

const WRAPPER_BITS: number = 96;

/** Whether an address lies on the public internet. One that wraps an IPv4 address is judged as that. */
export function isPublicAddress(address: string): boolean {
  const parsed = unwrapped(address);
  if (parsed.range() !== "unicast") return false;
  // Of IPv6, only 2000::/3 has been given out.
  return parsed.kind() === "ipv4" || ((parsed.toByteArray()[0] ?? 0) & 0xe0) === 0x20;
}

/** Whether a canonical host is `0.0.0.0`, `::` or the like. */
export function isUnspecified(host: string): boolean {
  return isAddress(host) && unwrapped(host).range() === "unspecified";
}

/** Whether a connection to this address stays on this machine, whose addresses are `own`. */
export function isLocal(address: string, own: readonly string[]): boolean {
  const parsed = unwrapped(address);
  const isOwn = own.some((mine) => unwrapped(mine).toString() === parsed.toString());
  return isOwn || ["loopback", "unspecified"].includes(parsed.range());
}

/** A list of hosts, such as `sandbox.network`, as two questions. It makes no connection, and looks up no name. */
export class Allowlist {
  readonly #allowances: readonly Allowance[];

  constructor(written: readonly string[]) {
    this.#allowances = written.flatMap((entry) => parseAllowance(entry) ?? []);
  }

  /** Asked before any lookup, which could itself carry data out. */
  names({ host, port }: Destination): boolean {
    return this.#at(port).some((allowance) => {
      if (allowance.kind === "any") return true;
      if (allowance.kind === "addresses") return isAddress(host) && holds(allowance, host);
      return allowance.kind === "name" ? host === allowance.name : host.endsWith(`.${allowance.name}`);
    });
  }

  /** Asked again about each address that a listed host resolved to. `own` are this machine's. */
  reaches({ host, port }: Destination, address: string, own: readonly string[]): boolean {
    // Behind these lies the localhost of some other sandbox.
    if (unwrapped(address).kind() === "ipv4" && isRealAddress(unwrapped(address).toByteArray())) return false;
    if (isPublicAddress(address) && !isLocal(address, own)) return true;
    return this.#at(port).some((allowance) =>
      allowance.kind === "addresses"
        ? holds(allowance, address)
        : allowance.kind === "name" &&
          allowance.name === "localhost" &&
          host === "localhost" &&
          unwrapped(address).range() === "loopback",
    );
  }

  #at(port: number): Allowance[] {
    return this.#allowances.filter((allowance) => (allowance.port ?? port) === port);
  }
}

function holds({ address, bits }: Allowance & { kind: "addresses" }, candidate: string): boolean {
  const [written, parsed] = [ipaddr.parse(address), unwrapped(candidate)];
  // A range of wrapped IPv4 addresses stands for those addresses.
  const range = bits >= WRAPPER_BITS ? unwrapped(address) : written;
  const prefix = range.kind() === written.kind() ? bits : bits - WRAPPER_BITS;
  return range.kind() === parsed.kind() && parsed.match(range, prefix);
}

function unwrapped(address: string): ipaddr.IPv4 | ipaddr.IPv6 {
  const parsed = ipaddr.parse(address);
  const bytes = parsed.toByteArray();
  // The second is NAT64's well-known prefix, which leads to the IPv4 address in its last bytes.
  const wraps =
    parsed.range() === "ipv4Mapped" ||
    (parsed.kind() === "ipv6" && parsed.match(ipaddr.parse("64:ff9b::"), WRAPPER_BITS));
  return wraps ? ipaddr.fromByteArray(bytes.slice(-4)) : parsed;
}
