import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../../errno.js";
import { messageOf } from "../../errors.js";
import type { Capability } from "../../machine/capabilities.js";
import type { Obstacle } from "../../machine/inputs.js";
import type { BrokerAddress } from "../../policy/types.js";
import { printable } from "../../printable.js";
import { LaunchError } from "../backend.js";
import { receiveWith, sendWith } from "../linux/ancillary.js";
import { Descriptors } from "../linux/descriptors.js";
import { readableWithin } from "../linux/poll.js";
import { askForCredentials, connect, openSocket } from "../linux/unix-socket.js";
import { Channel } from "../remote/channel.js";
import { encodeFrame, FrameParser, MAX_FRAME_BYTES } from "../remote/frame.js";
import type { BrokerRequest, Order, Report } from "../remote/messages.js";

const PATIENCE_MS: number = 10_000;
const BUSY_PAUSE_MS: number = 50;

export function unusable(error: unknown): Obstacle {
  if (error instanceof LaunchError) return error.obstacle;
  return {
    cause: `The broker cannot be used: ${printable(messageOf(error))}.`,
    remedy: "Check that the broker runs and allows this UID: see `sallyport doctor`.",
  };
}

export interface Connection {
  readonly channel: Channel<Report, Order>;
  /** The broker's, or 0 if it runs in a PID namespace that we cannot see. */
  readonly pid: number;
  readonly lacks: readonly Capability[];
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
      const greeting = await greet(socket, address, opened);
      const unsent = frame.subarray(sendWith(socket, frame, descriptors));
      return { channel: new Channel(opened.take(socket), { unsent }), ...greeting };
    } catch (error) {
      if (codeOf(error) !== "EAGAIN" || performance.now() > deadlineMs)
        throw new LaunchError("broker-connection", unusable(error));
    } finally {
      opened.close();
    }
    await sleep(BUSY_PAUSE_MS * (1 + Math.random()));
  }
}

/** Checks the UID that sent the greeting. Under socket activation `SO_PEERCRED` would name systemd, which listened first. */
async function greet(
  socket: number,
  { socket: path, uid }: BrokerAddress,
  opened: Descriptors,
): Promise<Omit<Connection, "channel">> {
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
  if (greeting?.type === "hello") return { pid: sender.pid, lacks: greeting.lacks };
  if (greeting?.type !== "refused") throw new Error(`${path} gave no greeting`);
  throw Object.assign(
    new Error(greeting.obstacle.cause.replace(/\.$/, "")),
    greeting.busy ? { code: "EAGAIN" } : {},
  );
}
