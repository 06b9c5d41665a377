import { orphanedLength, wholeLength } from "./utf8.js";

/** Keeps the head and the tail of a stream, in memory that stays near `maxBytes`. */
export class Capture {
  readonly #headLimitBytes: number;
  readonly #tailLimitBytes: number;
  readonly #head: Bytes = new Bytes();
  readonly #tail: Bytes = new Bytes();
  #totalBytes: number = 0;

  constructor(maxBytes: number) {
    this.#headLimitBytes = Math.ceil(maxBytes / 2);
    this.#tailLimitBytes = maxBytes - this.#headLimitBytes;
  }

  add(chunk: Buffer): void {
    const room = Math.max(0, this.#headLimitBytes - this.#totalBytes);
    this.#totalBytes += chunk.length;
    if (room > 0) this.#head.keepLast(this.#headLimitBytes, chunk.subarray(0, room));
    if (room < chunk.length) this.#tail.keepLast(this.#tailLimitBytes, chunk.subarray(room));
  }

  get truncated(): boolean {
    return this.#totalBytes > this.#headLimitBytes + this.#tailLimitBytes;
  }

  text(): string {
    const [head, tail] = [this.#head.last(this.#headLimitBytes), this.#tail.last(this.#tailLimitBytes)];
    if (!this.truncated) return Buffer.concat([head, tail]).toString();
    if (head.length === 0) return "";
    // Neither cut may split a character.
    const start = head.toString("utf8", 0, wholeLength(head));
    const end = tail.toString("utf8", orphanedLength(tail));
    return `${start}\n[... ${this.#totalBytes - head.length - tail.length} bytes left out ...]\n${end}`;
  }
}

/** A buffer that grows to twice a limit and then slides, so that many tiny chunks cost no more than few. */
class Bytes {
  #buffer: Buffer = Buffer.alloc(0);
  #length: number = 0;

  keepLast(limitBytes: number, chunk: Buffer): void {
    const added = chunk.subarray(Math.max(0, chunk.length - limitBytes));
    if (this.#length + added.length > this.#buffer.length) {
      const kept = this.last(limitBytes - added.length);
      const size = 2 * (kept.length + added.length);
      if (size > this.#buffer.length) this.#buffer = Buffer.allocUnsafe(size);
      this.#length = kept.copy(this.#buffer);
    }
    this.#length += added.copy(this.#buffer, this.#length);
  }

  last(bytes: number): Buffer {
    return this.#buffer.subarray(Math.max(0, this.#length - bytes), this.#length);
  }
}
