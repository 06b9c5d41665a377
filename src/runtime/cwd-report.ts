import { pipeline, type Readable, Transform } from "node:stream";
import { CWD_MARK } from "../spawn/program-arguments.js";

const MARK: Buffer = Buffer.from(CWD_MARK);
const MAX_REPORT_BYTES: number = MARK.length + 4096;

/** `stderr`, or a terminal's output, less bash's report. A command can forge one, and gains nothing: each request's folder is checked anew. */
export function withoutCwdReport(stderr: Readable, onCwd: (cwd: string) => void): Readable {
  let held: Buffer = Buffer.alloc(0);
  const filter = new Transform({
    transform(chunk: Buffer, _encoding, done): void {
      held = held.length === 0 ? chunk : Buffer.concat([held, chunk]);
      for (let start = held.indexOf(MARK); start >= 0; start = held.indexOf(MARK)) {
        const end = held.indexOf(0, start + MARK.length);
        if (end < 0 && held.length - start < MAX_REPORT_BYTES) break;
        const isReport = end >= 0 && end - start < MAX_REPORT_BYTES;
        if (isReport) onCwd(held.toString("utf8", start + MARK.length, end));
        this.push(held.subarray(0, isReport ? start : start + MARK.length));
        held = held.subarray(isReport ? end + 1 : start + MARK.length);
      }
      // What could be the start of a report waits for the rest.
      const last = held.lastIndexOf(0);
      const mayBeReport =
        last >= 0 && MARK.subarray(0, held.length - last).equals(held.subarray(last, last + MARK.length));
      const passed = held.subarray(0, mayBeReport ? last : held.length);
      held = held.subarray(passed.length);
      done(null, passed);
    },
    flush: (done) => done(null, held),
  });
  return pipeline(stderr, filter, () => {});
}
