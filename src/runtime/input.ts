import { Readable, Writable } from "node:stream";

/** `handle`: the caller writes to the pipe itself. */
export type Input = Buffer | Readable | "handle" | null;

/** A stream may fail before its command starts. The error then waits in `errored`, and does not crash the host. */
export function holdErrors(source: Input): () => void {
  const ignore = (): void => {};
  if (!(source instanceof Readable)) return ignore;
  source.on("error", ignore);
  return () => source.off("error", ignore);
}

/** Returns what stops it. The caller's stream is left open, since it may be `process.stdin`. */
export function feed(pipe: Writable | null, source: Input, onError: (error: unknown) => void): () => void {
  // A command need not read its input.
  pipe?.on("error", () => {});
  if (pipe === null || source === null || source === "handle") return () => pipe?.destroy();
  if (Buffer.isBuffer(source)) {
    pipe.end(source);
    return () => pipe.destroy();
  }
  const sink = source.readableObjectMode ? bytesOnly(pipe).on("error", onError) : pipe;
  const onClose = (): void => {
    if (!source.readableEnded) onError(source.errored ?? new Error("the stream closed early"));
  };
  source.on("error", onError).on("close", onClose).pipe(sink);
  if (source.destroyed) onClose();
  return () => {
    source.off("error", onError).off("close", onClose).unpipe(sink);
    pipe.destroy();
  };
}

/** A pipe throws at whoever writes it anything else. */
function bytesOnly(pipe: Writable): Writable {
  return new Writable({
    objectMode: true,
    write: (chunk: unknown, _encoding, done) => {
      if (typeof chunk !== "string" && !(chunk instanceof Uint8Array))
        done(new Error("it gave neither text nor bytes"));
      else pipe.write(chunk, (error) => error ?? done());
    },
    final: (done) => pipe.end(() => done()),
  });
}
