import { Readable, Writable } from "node:stream";
import { codeOf } from "../errno.js";
import { MAX_INPUT_BYTES } from "../runtime/jobs/control.js";
import type { Handle, RunResult } from "../runtime/types.js";
import { onAbort } from "../signals.js";
import { checkSize } from "./request.js";
import type { Gate } from "./types.js";

/** The handle of a job that is `running`. Closing the gate lets go of the job, and does not end it. So does `signal`. */
export function handleOfJob(gate: Gate, running: RunResult, hasStdin: boolean, signal?: AbortSignal): Handle {
  const { id } = running;
  const send = async (bytes: Buffer): Promise<void> => {
    for (let at = 0; at < bytes.length; at += MAX_INPUT_BYTES)
      await gate.send(id, bytes.subarray(at, at + MAX_INPUT_BYTES));
  };
  const stdin = (): Writable =>
    new Writable({
      write: (chunk: Buffer, _encoding, done) => send(chunk).then(() => done(), done),
      final: (done) => gate.send(id, "", { end: true }).then(() => done(), done),
    }).on("error", () => {});
  return {
    id,
    stdin: hasStdin ? stdin() : null,
    stdout: streamOfLog(gate, id, signal),
    stderr: Readable.from([], { objectMode: false }),
    result: gate.wait(id, { signal }).catch(() => running),
    resize: (size) => void gate.resize(id, checkSize(size)).catch(() => {}),
    kill: () => void gate.kill(id).catch(() => {}),
  };
}

/** It ends when the job does, or the gate closes. Destroying it stops the reading even while the job is silent. */
function streamOfLog(gate: Gate, id: string, signal: AbortSignal | undefined): Readable {
  const destroyed = new AbortController();
  onAbort(signal, () => destroyed.abort());
  const chunks = gate.follow(id, { signal: destroyed.signal })[Symbol.asyncIterator]();
  return new Readable({
    read(): void {
      chunks.next().then(
        ({ done, value }) => this.push(done ? null : value),
        (error: Error) => (codeOf(error) === "gate-closed" ? this.push(null) : this.destroy(error)),
      );
    },
    destroy: (error, done) => {
      destroyed.abort();
      done(error);
    },
  });
}
