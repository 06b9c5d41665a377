import { PassThrough, type Readable, type Writable } from "node:stream";
import { type Attached, attach, CALL_TIMEOUT_MS, type Engine, lastWords } from "./engine.js";
import { READY_MARK } from "./init.js";

const MAX_DESCRIPTION_BYTES: number = 4 * 1024 * 1024;
const MAX_COMPLAINT_CHARACTERS: number = 4096;

/** One attached `run`. What it prints before the release is the engine's or the init's, never the command's. */
export class Client {
  /** `null`: it was killed, or never started. */
  readonly exited: Promise<number | null>;
  readonly #child: Attached;

  constructor(engine: Engine, words: readonly string[]) {
    const child = attach(engine, words);
    this.#child = child;
    this.exited = new Promise((resolve) => child.once("exit", resolve).on("error", () => resolve(null)));
    child.stdin.on("error", () => {});
  }

  /** Gives the init's description of the container. */
  ready(): Promise<string> {
    const { stdout, stderr } = this.#child;
    let received = Buffer.alloc(0);
    let complaint = "";
    return new Promise((resolve, reject) => {
      const fail = (cause: string): void => {
        clearTimeout(deadline);
        reject(new Error(cause));
      };
      const deadline = setTimeout(() => fail("the engine did not start it in time"), CALL_TIMEOUT_MS);
      this.#child.once("error", ({ message }) => fail(message));
      this.#child.once("close", () => fail(lastWords(complaint) || "its container ended at once"));
      stderr.on("data", (chunk: Buffer) => {
        complaint = (complaint + chunk).slice(-MAX_COMPLAINT_CHARACTERS);
      });
      stdout.on("data", (chunk: Buffer) => {
        if (received.length > MAX_DESCRIPTION_BYTES) return fail("its container has too many mounts");
        received = Buffer.concat([received, chunk]);
        if (received.subarray(-READY_MARK.length).toString() !== READY_MARK) return;
        clearTimeout(deadline);
        resolve(received.toString());
      });
    });
  }

  release(line: string): { stdin: Writable; stdout: Readable; stderr: Readable } {
    const { stdin, stdout, stderr } = this.#child;
    const streams = { stdin, stdout: handOver(stdout), stderr: handOver(stderr) };
    stdin.write(line);
    return streams;
  }

  kill(): void {
    this.#child.stdin.destroy();
    this.#child.kill("SIGKILL");
  }
}

function handOver(source: Readable): Readable {
  const passed = new PassThrough().once("close", () => source.destroy());
  return source
    .removeAllListeners("data")
    .on("error", () => passed.end())
    .pipe(passed);
}
