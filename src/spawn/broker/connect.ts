import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../../errno.js";
import { messageOf } from "../../errors.js";
import type { BrokerAddress } from "../../policy/types.js";
import { printable } from "../../printable.js";
import { receiveWith, sendWith } from "../linux/ancillary.js";
import { Descriptors } from "../linux/descriptors.js";
import { readableWithin } from "../linux/poll.js";
import { askForCredentials, connect, openSocket } from "../linux/unix-socket.js";
import { Channel } from "../remote/channel.js";
import { encodeFrame, FrameParser, MAX_FRAME_BYTES } from "../remote/frame.js";
import type { BrokerRequest, Order, Report } from "../remote/messages.js";

const PATIENCE_MS: number = 10_000;
const BUSY_PAUSE_MS: number = 50;

/** The broker could not be reached, was not the one in the policy, or turned us away. It has seen no request. */
export class BrokerConnectionError extends Error {}

export interface Connection {
  readonly channel: Channel<Report, Order>;
  /** The broker's, or 0 if it runs in a PID namespace that we cannot see. */
  readonly pid: number;
}

/** Sends nothing until the broker has shown its UID. Only a broker that says it is busy is tried again. */
export async function askBroker(
  address: BrokerAddress,
  request: BrokerRequest,
  descriptors: readonly number[] = [],
): Promise<Connection> {
  const frame = encodeFrame(request);
  // The broker would hang up in mid-frame, which looks like a launch whose outcome is unknown.
  if (frame.length > MAX_FRAME_BYTES)
    throw new Error(`as JSON it has more than the broker's ${MAX_FRAME_BYTES} bytes`);
  const deadlineMs = performance.now() + PATIENCE_MS;
  for (;;) {
    const opened = new Descriptors();
    try {
      const socket = opened.hold(openSocket());
      const pid = await greet(socket, address, opened);
      const unsent = frame.subarray(sendWith(socket, frame, descriptors));
      return { channel: new Channel(opened.take(socket), { unsent }), pid };
    } catch (error) {
      if (codeOf(error) !== "EAGAIN" || performance.now() > deadlineMs)
        throw new BrokerConnectionError(printable(messageOf(error)));
    } finally {
      opened.close();
    }
    await sleep(BUSY_PAUSE_MS * (1 + Math.random()));
  }
}

/** By the greeting's sender, not `SO_PEERCRED`: under socket activation that names systemd, which listened first. */
async function greet(
  socket: number,
  { socket: path, uid }: BrokerAddress,
  opened: Descriptors,
): Promise<number> {
  askForCredentials(socket);
  connect(socket, path);
  if (!(await readableWithin(socket, PATIENCE_MS))) throw new Error(`${path} gave no greeting in time`);
  const { bytes, sender, descriptors } = receiveWith(socket);
  for (const descriptor of descriptors) opened.hold(descriptor);
  if (bytes.length === 0) throw new Error(`${path} closed the connection`);
  if (sender?.uid !== uid)
    throw new Error(`${path} is served by UID ${sender?.uid}, and the policy says ${uid}`);
  const parser = new FrameParser();
  parser.push(bytes);
  const greeting = parser.shift() as Report | null;
  if (greeting?.type === "hello") return sender.pid;
  if (greeting?.type !== "refused") throw new Error(`${path} gave no greeting`);
  throw Object.assign(
    new Error(greeting.obstacle.cause.replace(/\.$/, "")),
    greeting.busy ? { code: "EAGAIN" } : {},
  );
}
