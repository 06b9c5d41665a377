import { fstatSync, type Stats } from "node:fs";
import { messageOf } from "../errors.js";
import type { Finding } from "../machine/inputs.js";
import { receiveWith } from "../spawn/linux/ancillary.js";
import type { Descriptors } from "../spawn/linux/descriptors.js";
import { checked, libc } from "../spawn/linux/libc.js";
import { readableWithin } from "../spawn/linux/poll.js";
import { Channel } from "../spawn/remote/channel.js";
import { FrameParser, ProtocolError } from "../spawn/remote/frame.js";
import type { BrokerRequest, Order, Report } from "../spawn/remote/messages.js";
import { checkRequest } from "./request-schema.js";

const RECEIVED_WITHIN_MS: number = 5000;
const LAUNCH_DESCRIPTORS: readonly string[] = ["the runner", "stdin", "stdout", "stderr"];
const F_GETFL: number = 3;
const ACCESS_MODE_OR_PATH: number = 0o3 | 0o10000000;
const [READ, WRITE, BOTH] = [0, 1, 2];

export interface ReceivedRequest {
  readonly request: BrokerRequest;
  readonly descriptors: readonly number[];
  readonly channel: Channel<Order, Report>;
}

/** Reads and checks a connection's first message. Its descriptors join `held`. A fault is told to the client too. */
export async function receiveRequest(socket: number, held: Descriptors): Promise<Finding<ReceivedRequest>> {
  try {
    const parser = new FrameParser();
    const { message, descriptors } = await readFirst(socket, parser, held);
    const request = checkRequest(message);
    checkDescriptors(request.type === "launch" ? LAUNCH_DESCRIPTORS : [], descriptors);
    return { found: { request, descriptors, channel: new Channel(held.take(socket), { parser }) } };
  } catch (error) {
    const obstacle = {
      cause: `The broker refused the request: ${messageOf(error)}.`,
      remedy: "Run the same version of Sallyport on both sides.",
    };
    const channel: ReceivedRequest["channel"] = new Channel(held.take(socket));
    channel.send({ type: "refused", obstacle });
    channel.close();
    return { obstacle };
  }
}

async function readFirst(
  socket: number,
  parser: FrameParser,
  held: Descriptors,
): Promise<{ message: object; descriptors: number[] }> {
  const deadlineMs = performance.now() + RECEIVED_WITHIN_MS;
  const descriptors: number[] = [];
  for (;;) {
    const leftMs = deadlineMs - performance.now();
    if (leftMs <= 0 || !(await readableWithin(socket, leftMs)))
      throw new ProtocolError(`it did not come within ${RECEIVED_WITHIN_MS} ms`);
    const received = receiveWith(socket);
    descriptors.push(...received.descriptors.map((descriptor) => held.hold(descriptor)));
    if (received.overflowed || descriptors.length > LAUNCH_DESCRIPTORS.length)
      throw new ProtocolError("too many descriptors came with it");
    if (received.bytes.length === 0) throw new ProtocolError("the frame was cut short");
    parser.push(received.bytes);
    const message = parser.shift();
    if (message !== null) return { message, descriptors };
  }
}

function checkDescriptors(names: readonly string[], descriptors: readonly number[]): void {
  if (descriptors.length !== names.length)
    throw new ProtocolError(`expected ${names.length} descriptors, got ${descriptors.length}`);
  for (const [place, descriptor] of descriptors.entries()) {
    const [name, stats] = [names[place], fstatSync(descriptor)];
    if (place === 0 ? !stats.isFile() : !isStream(stats)) {
      throw new ProtocolError(
        `${name} must be ${place === 0 ? "a regular file" : "a pipe, a terminal or a file"}`,
      );
    }
    const access = checked("fcntl", libc().fcntl(descriptor, F_GETFL, 0)) & ACCESS_MODE_OR_PATH;
    const needed = place <= 1 ? READ : WRITE;
    if (access !== needed && access !== BOTH)
      throw new ProtocolError(`${name} must be open for ${needed === READ ? "reading" : "writing"}`);
  }
}

/** A folder would lead out of the view, and a socket could be the connection itself, which must be able to drop. */
function isStream(stats: Stats): boolean {
  return stats.isFIFO() || stats.isCharacterDevice() || stats.isFile();
}
