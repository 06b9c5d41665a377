// A service marks its port with an abstract socket. So every proxy in its network namespace knows of it, whichever
// process or state folder that proxy belongs to, and the mark ends with the service.
import { once } from "node:events";
import { connect, createServer, type Server } from "node:net";
import { codeOf } from "../../errno.js";

/** All of `sun_path`: versions of Node differ in how they pad a shorter name. */
const NAME_BYTES: number = 108;

export async function markServicePort(port: number): Promise<Server> {
  const mark = createServer((socket) => socket.destroy()).listen(nameOf(port));
  await once(mark, "listening");
  return mark;
}

/** A doubt counts as yes. */
export async function isServicePort(port: number): Promise<boolean> {
  const socket = connect(nameOf(port));
  try {
    await once(socket, "connect");
    return true;
  } catch (error) {
    return codeOf(error) !== "ECONNREFUSED";
  } finally {
    socket.destroy();
  }
}

function nameOf(port: number): string {
  return `\0sallyport-service-${port}`.padEnd(NAME_BYTES, "\0");
}
