import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import { orNull } from "../errors.js";

const CIPHER = "aes-256-gcm";

/** Encrypts what may hold credentials, under the key that an auditor's copy of the state leaves out. */
export class Sealer {
  readonly #derive: () => Buffer;
  #key: Buffer | undefined;

  constructor(stateKey: Buffer, purpose: string) {
    this.#derive = () => Buffer.from(hkdfSync("sha256", stateKey, "", purpose, 32));
  }

  seal(value: unknown): string {
    this.#key ??= this.#derive();
    const nonce = randomBytes(12);
    const cipher = createCipheriv(CIPHER, this.#key, nonce);
    const sealed = Buffer.concat([cipher.update(JSON.stringify(value)), cipher.final()]);
    return [nonce, cipher.getAuthTag(), sealed].map((part) => part.toString("base64")).join(" ");
  }

  /** `null` if there is no text, or the key has been replaced since. */
  open<Value>(text: string | null | undefined): Value | null {
    const [nonce, tag, sealed] = text?.split(" ").map((part) => Buffer.from(part, "base64")) ?? [];
    if (!nonce || !tag || !sealed) return null;
    this.#key ??= this.#derive();
    const decipher = createDecipheriv(CIPHER, this.#key, nonce).setAuthTag(tag);
    return orNull(() => JSON.parse(Buffer.concat([decipher.update(sealed), decipher.final()]).toString()));
  }
}
