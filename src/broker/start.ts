// The broker. systemd or the operator starts it under a UID of its own, which its commands get. It holds the listening
// socket, a connection for each entry, and a watchdog. It runs until it is signalled, and every command ends with it.

import { delimiter } from "node:path";
import { messageOf, SallyportError } from "../errors.js";
import type { Finding } from "../machine/inputs.js";
import { findBubblewrap } from "../spawn/bubblewrap/backend.js";
import { SYSTEM_PATH } from "../spawn/find-helper.js";
import { activatedListener, type Listener, listenAt, realSocketPath } from "../spawn/linux/listener.js";
import { openStateFolder } from "../store/folder.js";
import { ownCode } from "../view/host/own-code.js";
import { acceptClients } from "./server.js";
import { Service } from "./service.js";

const SWEEP_EVERY_MS: number = 300_000;

export interface BrokerOptions {
  /** Not needed under socket activation. */
  readonly socket: string | undefined;
  readonly socketMode: number;
  readonly allowedUids: readonly number[];
  /** For its instances. Default: systemd's state folder, or else one beside the socket. */
  readonly state: string | undefined;
  log(line: string): void;
}

export interface Broker {
  readonly socket: string;
  /** Ends every command. */
  close(): Promise<void>;
}

/** It serves only once it has seen that it can confine a command. */
export async function startBroker({
  socket: named,
  socketMode,
  allowedUids,
  state: stateName,
  log,
}: BrokerOptions): Promise<Broker> {
  let listener: Listener | null = null;
  try {
    if (process.getuid?.() === 0 || process.geteuid?.() === 0)
      throw new Error("commands get its UID, so it must not run as root");
    listener = activatedListener();
    const socket = listener?.path ?? (named === undefined ? null : realSocketPath(named));
    if (socket === null) throw new Error("give --socket PATH, or start it by socket activation");
    const state = openStateFolder(stateName ?? process.env.STATE_DIRECTORY ?? `${socket}.state`);

    const candidate = findBubblewrap(
      [...(process.env.PATH?.split(delimiter) ?? []), ...SYSTEM_PATH],
      [],
      state,
    );
    const backend = orThrow(candidate);
    const { version } = orThrow(await backend.probe());
    const code = ownCode().flatMap(({ path, deep }) => (deep ? [path] : []));
    const service = new Service(backend, { socket, state, helpers: backend.helpers, code }, version);

    listener ??= await listenAt(socket, socketMode);
    await service.sweeper.sweep();
    const server = acceptClients(listener, allowedUids, service, log);
    void service.caches.sweep();
    const sweeping = setInterval(
      () => Promise.allSettled([service.sweeper.sweep(), service.caches.sweep()]),
      SWEEP_EVERY_MS,
    ).unref();
    return {
      socket,
      close: () => {
        clearInterval(sweeping);
        server.close();
        return backend.close();
      },
    };
  } catch (error) {
    listener?.close();
    if (error instanceof SallyportError) throw error;
    throw new SallyportError("invalid-options", `The broker cannot start: ${messageOf(error)}.`, {
      cause: error,
    });
  }
}

function orThrow<Found>(finding: Finding<Found>): Found {
  if ("found" in finding) return finding.found;
  throw new Error(`${finding.obstacle.cause} ${finding.obstacle.remedy}`.replace(/\.$/, ""));
}
