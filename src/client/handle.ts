import { Readable, Writable } from "node:stream";
import { messageOf } from "../errors.js";
import type { Request } from "../gate/types.js";
import type { Handle, RunResult } from "../runtime/types.js";
import type { Frame } from "../service/frames.js";
import { onAbort } from "../signals.js";
import { lost } from "./transport.js";

/** The result comes after the output, so this much may go unread without holding it back. */
const BUFFER_BYTES: number = 4 * 1024 * 1024;
const INPUT_BYTES: number = 1024 * 1024;

export interface Started {
  readonly request: Request;
  readonly frames: AsyncGenerator<Frame>;
  /** Aborts when the command is to end. */
  readonly cancelled: AbortSignal;
  kill(): void;
  /** Sends to `/v1/calls/ID/…`. */
  steer(id: string, action: "input" | "resize", body: object): Promise<unknown>;
}

/** Reads a stream's first frame, and makes a handle of the rest. */
export async function handleOf({ request, frames, cancelled, kill, steer }: Started): Promise<Handle> {
  const { value: first } = await frames.next();
  if (first?.type !== "started") throw lost("it ended early");
  const id: string = first.id;
  let wake = (): void => {};
  const output = (): Readable =>
    new Readable({ highWaterMark: BUFFER_BYTES, read: () => wake() }).on("close", () => wake());
  const streams = { stdout: output(), stderr: output() };
  const stopWaking = onAbort(cancelled, () => wake());

  async function read(): Promise<RunResult> {
    let result: RunResult | undefined;
    for await (const frame of frames) {
      if (frame.type === "result") result = frame.result;
      if (frame.type !== "stdout" && frame.type !== "stderr") continue;
      const stream = streams[frame.type];
      stream.push(Buffer.from(frame.base64, "base64"));
      while (stream.readableLength >= BUFFER_BYTES && !stream.destroyed && !cancelled.aborted) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
    }
    if (result === undefined) throw lost("it ended early");
    return result;
  }

  const stdin = first.stdin ? inputTo((body) => steer(id, "input", body)) : null;
  const source = request.stdin instanceof Readable ? request.stdin : null;
  if (stdin !== null) source?.on("error", kill).pipe(stdin);
  const result = read()
    .catch((error: unknown) => first.job ?? connectionLost(id, request, error))
    .finally(() => {
      stopWaking();
      if (stdin !== null) source?.off("error", kill).unpipe(stdin);
      stdin?.destroy();
      for (const stream of Object.values(streams)) stream.push(null);
    });
  const resize: Handle["resize"] = (size) => void steer(id, "resize", size).catch(() => {});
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
