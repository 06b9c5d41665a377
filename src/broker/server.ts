import { readlinkSync } from "node:fs";
import { messageOf } from "../errors.js";
import type { Obstacle } from "../machine/inputs.js";
import { sendWith } from "../spawn/linux/ancillary.js";
import { Descriptors } from "../spawn/linux/descriptors.js";
import type { Listener } from "../spawn/linux/listener.js";
import { type Poll, whenReadable } from "../spawn/linux/poll.js";
import { accept, type Credentials, peerOf } from "../spawn/linux/unix-socket.js";
import { encodeFrame } from "../spawn/remote/frame.js";
import { receiveRequest } from "./receive.js";
import type { Service } from "./service.js";

const MAX_CONNECTIONS: number = 1024;
/** Connections that have not yet sent their request. Each may hold a whole frame in memory. */
const MAX_PENDING: number = 64;
const ACCEPTS_PER_TURN: number = 32;
const PAUSE_AFTER_FAILURE_MS: number = 100;

/** Takes connections, and turns away those that may not speak before reading a byte of theirs. */
export function acceptClients(
  listener: Listener,
  allowed: readonly number[],
  service: Service,
  log: (line: string) => void,
): { close(): void } {
  let poll: Poll | null = null;
  let connections = 0;
  let pending = 0;

  function awaitConnections(): void {
    poll?.close();
    poll = whenReadable(listener.descriptor, () => {
      const again = (): void => void (poll !== null && awaitConnections());
      if (acceptSome()) setImmediate(again);
      else setTimeout(again, PAUSE_AFTER_FAILURE_MS);
    });
  }

  function acceptSome(): boolean {
    try {
      for (let count = 0; count < ACCEPTS_PER_TURN; count++) {
        const socket = accept(listener.descriptor);
        if (socket === null) break;
        void serve(socket);
      }
      return true;
    } catch (error) {
      log(messageOf(error));
      return false;
    }
  }

  async function serve(socket: number): Promise<void> {
    const held = new Descriptors();
    held.hold(socket);
    connections += 1;
    try {
      const peer = peerOf(socket);
      const refusal = refusalOf(peer);
      sendWith(socket, encodeFrame(refusal ?? service.hello), []);
      if (refusal !== null) return log(refusal.obstacle.cause);
      pending += 1;
      const received = await receiveRequest(socket, held).finally(() => {
        pending -= 1;
      });
      if ("obstacle" in received) return log(`UID ${peer.uid}: ${received.obstacle.cause}`);
      await service.carryOut(received.found, held);
    } catch (error) {
      log(messageOf(error));
    } finally {
      connections -= 1;
      held.close();
    }
  }

  function refusalOf(peer: Credentials): { type: "refused"; obstacle: Obstacle; busy?: true } | null {
    if (!allowed.includes(peer.uid) || isOurCommand(peer)) {
      const obstacle = {
        cause: `UID ${peer.uid} may not use this broker.`,
        remedy: "Name the gate's UID with `--allow-uid`.",
      };
      return { type: "refused", obstacle };
    }
    if (connections <= MAX_CONNECTIONS && pending < MAX_PENDING) return null;
    return {
      type: "refused",
      busy: true,
      obstacle: { cause: "The broker has too many connections.", remedy: "Try again later." },
    };
  }

  awaitConnections();
  return {
    close: () => {
      poll?.close();
      poll = null;
      listener.close();
    },
  };
}

/** Our own UID may be on the list, and our commands have it too. They live in other user namespaces. */
function isOurCommand({ uid, pid }: Credentials): boolean {
  try {
    return (
      uid === process.geteuid?.() &&
      readlinkSync(`/proc/${pid}/ns/user`) !== readlinkSync("/proc/self/ns/user")
    );
  } catch {
    return true;
  }
}
