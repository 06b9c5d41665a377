import { Readable, Writable } from "node:stream";
import { messageOf } from "../errors.js";
import { checkSize } from "../gate/request.js";
import type { Request } from "../gate/types.js";
import { feed } from "../runtime/input.js";
import type { Handle, RunResult } from "../runtime/types.js";
import type { Frame } from "../service/frames.js";
import { lost } from "./transport.js";

const BUFFER_BYTES: number = 1024 * 1024;
const INPUT_BYTES: number = 1024 * 1024;
const OUTPUTS = ["stdout", "stderr"] as const;

export interface Started {
  readonly request: Request;
  readonly frames: AsyncGenerator<Frame>;
  kill(): void;
  /** Sends to `/v1/calls/ID/…`. */
  steer(id: string, action: "input" | "resize" | "close" | "wait", body: object): Promise<unknown>;
}

/** Reads a stream's first frame, and makes a handle of the rest. */
export async function handleOf({ request, frames, kill, steer }: Started): Promise<Handle> {
  const { value: first } = await frames.next();
  if (first?.type !== "started") throw lost("it ended early");
  const id: string = first.id;
  let [wake, hasEnded, isWatching]: [() => void, boolean, boolean] = [() => {}, false, false];
  const tell = (action: "input" | "resize" | "close", body: object): void => {
    if (!hasEnded) steer(id, action, body).catch(() => {});
  };
  const output = (stream: (typeof OUTPUTS)[number]): Readable =>
    new Readable({ highWaterMark: BUFFER_BYTES, read: () => wake() }).on("close", () => {
      tell("close", { stream });
      wake();
    });
  const streams = { stdout: output("stdout"), stderr: output("stderr") };

  /** Output that nobody reads holds the command back. The result lies behind it, so the rest is read at the end. */
  async function untilRead(stream: Readable): Promise<void> {
    while (stream.readableLength >= BUFFER_BYTES && !stream.destroyed && !hasEnded) {
      const onEnd = (): void => {
        hasEnded = true;
        wake();
      };
      if (!isWatching) steer(id, "wait", {}).then(onEnd, onEnd);
      isWatching = true;
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
    }
  }

  async function read(): Promise<RunResult> {
    let result: RunResult | undefined;
    for await (const frame of frames) {
      if (frame.type === "result") result = frame.result;
      if (frame.type !== "stdout" && frame.type !== "stderr") continue;
      streams[frame.type].push(Buffer.from(frame.base64, "base64"));
      await untilRead(streams[frame.type]);
    }
    if (result === undefined) throw lost("it ended early");
    return result;
  }

  const stdin = first.stdin ? inputTo((body) => steer(id, "input", body)) : null;
  const source = request.stdin instanceof Readable ? request.stdin : null;
  // Destroying it closes the command's input. A job's stays open, for `send`.
  stdin?.on("close", () => {
    if (!stdin.writableFinished && source === null && first.job === undefined) tell("input", { end: true });
  });
  const stopFeeding = source && feed({ stdin }, source, kill);
  const result = read()
    .catch((error: unknown) => first.job ?? connectionLost(id, request, error))
    .finally(() => {
      hasEnded = true;
      stopFeeding?.();
      stdin?.destroy();
      for (const name of OUTPUTS) streams[name].push(null);
    });
  const resize: Handle["resize"] = (size) => tell("resize", checkSize(size));
  return { id, stdin: source === null ? stdin : null, ...streams, result, kill, resize };
}

function inputTo(send: (body: object) => Promise<unknown>): Writable {
  const write = async (bytes: Buffer): Promise<void> => {
    for (let at = 0; at < bytes.length; at += INPUT_BYTES)
      await send({ inputBase64: bytes.toString("base64", at, at + INPUT_BYTES) });
  };
  return new Writable({
    writev: (chunks, done) => write(Buffer.concat(chunks.map(({ chunk }) => chunk))).then(() => done(), done),
    final: (done) => send({ end: true }).then(() => done(), done),
    // A command need not read its input.
  }).on("error", () => {});
}

function connectionLost(id: string, { target }: Request, error: unknown): RunResult {
  return {
    ...{ id, status: "uncertain", mode: target === "host" ? "host-native" : "fresh-instance", backend: null },
    ...{ exitCode: null, signal: null, stdout: "", stderr: "", truncated: true, notices: [] },
    code: "connection-lost",
    message:
      "The connection to Sallyport's service was lost. Check what the command did before you repeat it.",
    remedy: messageOf(error),
  };
}
