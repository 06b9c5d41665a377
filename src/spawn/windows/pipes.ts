import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { checked, type Handle, type Win32 } from "./win32.js";

const PIPE_ACCESS_DUPLEX: number = 0x3;
const FIRST_PIPE_INSTANCE: number = 0x8_0000;
const REJECT_REMOTE_CLIENTS: number = 0x8;
const PIPE_BYTES: number = 64 * 1024;
const GENERIC_READ_WRITE: number = 0xc000_0000;
const SHARE_READ_WRITE: number = 0x3;
const OPEN_EXISTING: number = 3;

export interface Piped<Value> {
  readonly started: Value;
  readonly stdin: Socket | null;
  readonly stdout: Socket;
  readonly stderr: Socket;
}

/** Calls `start` with a child's ends of its three streams, and gives ours. */
export async function withPipes<Value>(
  api: Win32,
  hasStdin: boolean,
  start: (streams: readonly [Handle, Handle, Handle]) => Value,
): Promise<Piped<Value>> {
  const theirs: Handle[] = [];
  const ours: Socket[] = [];
  // It has one instance. If someone else connected first, our own connection fails and nothing starts.
  const pipe = async (): Promise<Socket> => {
    const name = `\\\\.\\pipe\\sallyport-${randomUUID()}`;
    const mode = PIPE_ACCESS_DUPLEX | FIRST_PIPE_INSTANCE;
    theirs.push(
      checked(api, "CreateNamedPipeW", name, mode, REJECT_REMOTE_CLIENTS, 1, PIPE_BYTES, PIPE_BYTES, 0, null),
    );
    const socket = connect(name);
    ours.push(socket);
    await once(socket, "connect");
    return socket.on("error", () => {});
  };
  try {
    const stdin = hasStdin ? await pipe() : null;
    // A pipe cannot be half closed there, so the end of input is the end of the pipe.
    stdin?.once("finish", () => stdin.destroy());
    if (!hasStdin)
      theirs.push(
        checked(api, "CreateFileW", "NUL", GENERIC_READ_WRITE, SHARE_READ_WRITE, null, OPEN_EXISTING, 0, 0),
      );
    const [stdout, stderr] = [await pipe(), await pipe()];
    return { started: start(theirs as [Handle, Handle, Handle]), stdin, stdout, stderr };
  } catch (error) {
    for (const socket of ours) socket.destroy();
    throw error;
  } finally {
    for (const handle of theirs) api.CloseHandle(handle);
  }
}
