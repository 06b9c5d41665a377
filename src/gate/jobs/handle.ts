import { Readable, Writable } from "node:stream";
import type { Gate, Handle, RunResult } from "../types.js";
import { MAX_INPUT_BYTES } from "./mailbox.js";

/** The handle of a job that is `running`. Closing the gate lets go of the job, and does not end it. */
export function handleOfJob(gate: Gate, running: RunResult, hasStdin: boolean): Handle {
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
    stdout: Readable.from(gate.follow(id), { objectMode: false }),
    stderr: Readable.from([], { objectMode: false }),
    result: gate.wait(id).catch(() => running),
    kill: () => void gate.kill(id).catch(() => {}),
  };
}
