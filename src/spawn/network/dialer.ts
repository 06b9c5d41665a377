import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { networkInterfaces } from "node:os";
import { codeOf } from "../../errno.js";
import { messageOf } from "../../errors.js";
import type { Network } from "../../machine/plan.js";
import { type Destination, isAddress, spell } from "../../policy/destination.js";
import { Allowlist, isLocal, isUnspecified } from "./allowlist.js";
import { isServicePort } from "./service-mark.js";
import type { HostRefusal, NetworkContext } from "./types.js";
import { connectToUpstream, tunnelThrough, upstreamFor } from "./upstream.js";

const CONNECT_WITHIN_MS: number = 30_000;
const MAX_PENDING_LOOKUPS: number = 256;
const MAX_REFUSALS_TOLD: number = 64;
const WHY: Readonly<Record<HostRefusal["reason"], string>> = {
  unlisted: "",
  "private-address": ", which is a private address",
  denied: ", which it denies",
  "read-only": " to be written to",
  service: ", which is Sallyport's own service",
};

/** The policy's answer, as against a failure to connect. The message is safe to show the agent. */
export class Forbidden extends Error {}

export interface Way {
  readonly socket: Socket;
  /** Set if the socket leads to the host's own proxy, which must be given the whole URL. */
  readonly upstream: URL | null;
}

/** The only place where an entry's traffic leaves. */
export class Dialer {
  readonly #network: Network;
  readonly #allowlist: Allowlist;
  readonly #denied: Allowlist;
  readonly #context: Pick<NetworkContext, "onRefused" | "mayReach">;
  readonly #told: Set<string> = new Set();
  #pendingLookups: number = 0;

  constructor(network: Network, context: Pick<NetworkContext, "onRefused" | "mayReach">) {
    this.#network = network;
    this.#allowlist = new Allowlist(network.allow);
    this.#denied = new Allowlist(network.deny ?? []);
    this.#context = context;
  }

  /** `http` is for one plain request, `https` for a tunnel. The socket is destroyed when `signal` aborts. */
  async dial(destination: Destination, scheme: "http" | "https", signal: AbortSignal): Promise<Way> {
    const allowlist = await this.#admit(destination, signal);
    try {
      const upstream = upstreamFor(this.#network.upstream, destination, scheme);
      const addresses = await this.#addressesOf(destination, allowlist, upstream !== null);
      signal.throwIfAborted();
      const socket =
        upstream === null ? connectToAny(addresses, destination.port) : connectToUpstream(upstream);
      const destroy = (): void => void socket.destroy(new Error("it timed out"));
      const limit = setTimeout(destroy, CONNECT_WITHIN_MS);
      signal.addEventListener("abort", destroy);
      socket.on("error", () => {}).once("close", () => signal.removeEventListener("abort", destroy));
      try {
        await once(socket, "connect");
        if (upstream !== null && scheme === "https") await tunnelThrough(socket, upstream, destination);
      } catch (error) {
        socket.destroy();
        throw error;
      } finally {
        clearTimeout(limit);
      }
      return { socket: socket.setNoDelay(), upstream: scheme === "http" ? upstream : null };
    } catch (error) {
      if (error instanceof Forbidden) throw error;
      throw new Error(`${spell(destination)} cannot be reached: ${codeOf(error) ?? messageOf(error)}`);
    }
  }

  /** Gives the list to judge its addresses by. A grant counts as one more entry, of just that host and port. */
  async #admit(destination: Destination, signal: AbortSignal): Promise<Allowlist> {
    const { allow, asks } = this.#network;
    if (this.#denied.names(destination)) this.refuse(destination, "denied");
    const isNamed = this.#allowlist.names(destination);
    // `*` names a private address too, without opening it.
    const literal = destination.host === "localhost" ? "127.0.0.1" : destination.host;
    const isListed =
      isNamed &&
      (!asks || !isAddress(literal) || this.#allowlist.reaches(destination, literal, ownAddresses()));
    if (isListed) return this.#allowlist;
    // An approver could not tell that this means the host's loopback.
    if (!asks || isUnspecified(destination.host)) this.refuse(destination, "unlisted");
    const isGranted = await this.#context.mayReach(spell(destination));
    signal.throwIfAborted();
    if (!isGranted) this.refuse(destination, "unlisted");
    return new Allowlist([...allow, spell(destination)]);
  }

  async #addressesOf(
    destination: Destination,
    allowlist: Allowlist,
    hasUpstream: boolean,
  ): Promise<string[]> {
    const { host } = destination;
    const found = isAddress(host) ? [{ address: host }] : await this.#lookUp(host, hasUpstream);
    if (found.some(({ address }) => this.#denied.names({ ...destination, host: address })))
      this.refuse(destination, "denied");
    const own = ownAddresses();
    const usable = found
      .map(({ address }) => address)
      .filter((address) => allowlist.reaches(destination, address, own));
    // The other proxy looks the name up again, and could pick any of them.
    if (hasUpstream ? usable.length < found.length : usable.length === 0)
      this.refuse(destination, "private-address");
    if (usable.some((address) => isLocal(address, own)) && (await isServicePort(destination.port)))
      this.refuse(destination, "service");
    return usable;
  }

  /** Behind another proxy, a name may be one that only that proxy can resolve. */
  async #lookUp(name: string, hasUpstream: boolean): Promise<{ address: string }[]> {
    // A lookup cannot be cancelled, so clients that hang up could otherwise queue any number.
    if (this.#pendingLookups >= MAX_PENDING_LOOKUPS) throw new Error("too many lookups are waiting");
    this.#pendingLookups++;
    try {
      return await lookup(name, { all: true });
    } catch (error) {
      if (hasUpstream) return [];
      throw error;
    } finally {
      this.#pendingLookups--;
    }
  }

  /** Tells the supervisor, once for each destination and reason, and throws `Forbidden`. */
  refuse(refused: Destination, reason: HostRefusal["reason"]): never {
    const destination = spell(refused);
    const told = `${destination} ${reason}`;
    if (!this.#told.has(told) && this.#told.size < MAX_REFUSALS_TOLD) {
      this.#told.add(told);
      this.#context.onRefused({ destination, reason });
    }
    const why = reason === "unlisted" && this.#network.asks ? " without a person's approval" : WHY[reason];
    throw new Forbidden(`The sandbox's policy does not allow ${destination}${why}`);
  }
}

function ownAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((list) => list?.map(({ address }) => address) ?? []);
}

/** Node tries the checked addresses in turn. A second lookup could give another answer, so it makes none. */
function connectToAny(addresses: readonly string[], port: number): Socket {
  const all = addresses.map((address) => ({ address, family: address.includes(":") ? 6 : 4 }));
  return connect({
    host: "checked.invalid",
    port,
    allowHalfOpen: true,
    autoSelectFamily: true,
    lookup: (_host, _options, done) => process.nextTick(done, null, all),
  });
}
