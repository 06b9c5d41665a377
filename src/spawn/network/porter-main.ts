// Runs in an instance's network namespace, and hands out sockets that belong there. It carries no traffic.
import { readSync } from "node:fs";
import { sendWith } from "../linux/ancillary.js";
import { checked, libc } from "../linux/libc.js";

const [AF_INET, AF_INET6, SOCK_STREAM] = [2, 10, 1];
const BACKLOG: number = 512;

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
    const [socket, address] = [libc().socket(family, SOCK_STREAM, 0), loopback(family, port)];
    if (socket >= 0 && libc().connect(socket, address, address.length) === 0) return socket;
    libc().close(socket);
  }
  return null;
}

// Each request is a port to connect to, or 0 for a listener. Each answer is one byte, with the socket if there is one.
for (const request = Buffer.alloc(2); readSync(0, request) === request.length; ) {
  const port = request.readUInt16BE();
  const socket = port === 0 ? listener() : connection(port);
  sendWith(0, Buffer.of(0), socket === null ? [] : [socket]);
  if (socket !== null) libc().close(socket);
}
