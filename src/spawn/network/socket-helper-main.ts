// The socket helper. The gate, keeper or broker that runs an entry starts it in the instance's network namespace.
// It holds a Unix socket to its parent, over which it hands out sockets made there. For the proxy it is killed once
// the listening socket is out. For published ports it stays to make connections, until the entry or its parent ends.
import { readSync } from "node:fs";
import { codeOf } from "../../errno.js";
import { sendWith } from "../linux/ancillary.js";
import { SOCK_STREAM, SOL_SOCKET } from "../linux/constants.js";
import { checked, libc } from "../linux/libc.js";

const [AF_INET, AF_INET6] = [2, 10];
const SO_SNDTIMEO: number = 21;
const BACKLOG: number = 512;
/** A `timeval` of 5 ms. On loopback, an acceptance or a refusal comes at once. */
const CONNECT_WAIT: Int32Array = Int32Array.of(0, 0, 5000, 0);

function loopback(family: number, port: number): Buffer {
  const address = Buffer.alloc(family === AF_INET ? 16 : 28);
  address.writeUInt16LE(family);
  address.writeUInt16BE(port, 2);
  if (family === AF_INET) address.set([127, 0, 0, 1], 4);
  else address[23] = 1;
  return address;
}

function listener(): number {
  const [socket, address] = [checked("socket", libc().socket(AF_INET, SOCK_STREAM, 0)), loopback(AF_INET, 0)];
  checked("bind", libc().bind(socket, address, address.length));
  checked("listen", libc().listen(socket, BACKLOG));
  return socket;
}

function connection(port: number): number | null {
  for (const family of [AF_INET, AF_INET6]) {
    const socket = libc().socket(family, SOCK_STREAM, 0);
    if (socket >= 0 && connects(socket, loopback(family, port))) return socket;
    libc().close(socket);
  }
  return null;
}

/** A server whose queue is full must not hold up the other ports, so its socket is handed out still connecting. */
function connects(socket: number, address: Buffer): boolean {
  try {
    checked(
      "setsockopt",
      libc().setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, CONNECT_WAIT, CONNECT_WAIT.byteLength),
    );
    checked("connect", libc().connect(socket, address, address.length));
    return true;
  } catch (error) {
    return codeOf(error) === "EINPROGRESS";
  }
}

// Each request is a port to connect to, or 0 for a listener. Each answer is one byte, with the socket if there is one.
for (const request = Buffer.alloc(2); readSync(0, request) === request.length; ) {
  const port = request.readUInt16BE();
  const socket = port === 0 ? listener() : connection(port);
  sendWith(0, Buffer.of(0), socket === null ? [] : [socket]);
  if (socket !== null) libc().close(socket);
}
