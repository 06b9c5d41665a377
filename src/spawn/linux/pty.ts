import { constants, readSync, writeSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { codeOf } from "../../errors.js";
import type { TerminalSize } from "../../machine/inputs.js";
import type { Descriptors } from "./descriptors.js";
import { checked, libc } from "./libc.js";
import { type Poll, whenReadable } from "./poll.js";

const TIOCSWINSZ: number = 0x5414;
const TIOCGPTN: number = 0x80045430;
const TIOCSPTLCK: number = 0x40045431;
const END_OF_INPUT: string = "\u0004";
const CHUNK_BYTES: number = 16 * 1024;
const END_AGAIN_MS: number = 200;
const WRITE_RETRY_MS: number = 10;

/** Our side of a new terminal. Not Node's tty streams: they drop the last output, and block on a full input queue. */
export class Pty {
  /** The command's side. It stays in `opened`. */
  readonly peer: number;
  /** Closing it hangs the terminal up. */
  readonly output: Readable = new Readable({
    read: () => this.#read(),
    destroy: (error, done) => done(this.#close() ?? error),
  });
  #master: number | null;
  #poll: Poll | null = null;

  constructor(size: TerminalSize, opened: Descriptors) {
    const master = opened.open("/dev/ptmx", constants.O_RDWR | constants.O_NOCTTY | constants.O_NONBLOCK);
    const number = new Int32Array(1);
    checked("unlocking a terminal", libc().ioctl(master, TIOCSPTLCK, new Int32Array(1)));
    checked("naming a terminal", libc().ioctl(master, TIOCGPTN, number));
    this.peer = opened.open(`/dev/pts/${number[0]}`, constants.O_RDWR | constants.O_NOCTTY);
    this.#master = opened.take(master);
    this.resize(size);
  }

  resize({ columns, rows }: TerminalSize): void {
    if (this.#master !== null) libc().ioctl(this.#master, TIOCSWINSZ, Uint16Array.of(rows, columns, 0, 0));
  }

  /** Its end is typed as Ctrl-D, again and again: one is used up by a read, or lost when the terminal changes mode. */
  input(): Writable {
    const typeEnd = (): void =>
      this.#write(
        Buffer.from(END_OF_INPUT),
        () => this.#master !== null && setTimeout(typeEnd, END_AGAIN_MS).unref(),
      );
    return new Writable({
      write: (chunk: Buffer, _encoding, done) => this.#write(chunk, done),
      final: (done) => {
        typeEnd();
        done();
      },
    });
  }

  #read(): void {
    if (this.#master === null) return;
    const master = this.#master;
    this.#poll?.close();
    // Always through the event loop, so that a flood of output cannot starve the time limit.
    this.#poll = whenReadable(master, () =>
      setImmediate(() => {
        if (this.#master === null) return;
        const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
        try {
          const length = readSync(master, chunk);
          this.output.push(length === 0 ? null : chunk.subarray(0, length));
        } catch (error) {
          // EIO: every process has closed the other side.
          if (codeOf(error) === "EAGAIN") this.#read();
          else this.output.push(null);
        }
      }),
    );
  }

  #write(bytes: Buffer, done: (error?: Error) => void): void {
    let rest = bytes;
    try {
      while (rest.length > 0 && this.#master !== null) rest = rest.subarray(writeSync(this.#master, rest));
    } catch (error) {
      if (codeOf(error) === "EAGAIN") {
        setTimeout(() => this.#write(rest, done), WRITE_RETRY_MS);
        return;
      }
    }
    done();
  }

  #close(): undefined {
    this.#poll?.close();
    if (this.#master !== null) libc().close(this.#master);
    this.#master = null;
  }
}
