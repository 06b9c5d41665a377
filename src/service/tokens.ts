import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { codeOf } from "../errno.js";
import { orNull, SallyportError } from "../errors.js";
import { expect } from "../expect.js";
import { checkOwner } from "../gate/request.js";
import { sha256 } from "../policy/digest.js";
import { printable } from "../printable.js";
import { createFile, flushFolders } from "../store/durable-file.js";
import { stateFailure } from "../store/folder.js";

const MAX_NAME_BYTES: number = 128;
const MAX_OWNERS: number = 256;
const HASH: RegExp = /^[\da-f]{64}$/;

export interface Token {
  readonly name: string;
  readonly role: "agent" | "approver";
  /** Names, or their beginnings with a `*`. Empty: every owner. */
  readonly owners: readonly string[];
  readonly createdAtMs: number;
}

/** Strict, since a field that a later release adds may narrow a token. */
const STORED: z.ZodType<Token> = z.strictObject({
  name: z.string(),
  role: z.enum(["agent", "approver"]),
  owners: z.array(z.string()),
  createdAtMs: z.int(),
});

/** A file for each token, named by its hash. Nothing is cached, so removing the file revokes it. */
export class Tokens {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  /** A token is 256 random bits, so a plain hash hides it, and the look-up's time tells nothing. */
  find(secret: string): Token | null {
    return this.#read(sha256(secret));
  }

  list(): Token[] {
    return [...this.#all().values()].sort((one, other) => one.createdAtMs - other.createdAtMs);
  }

  /** Gives the secret, which is stored nowhere. */
  create({ name, role, owners }: Omit<Token, "createdAtMs">): string {
    expect.text(name, "--name", MAX_NAME_BYTES);
    expect.that(/^[^\p{C}\s]( ?[^\p{C}\s])*$/u.test(name), "--name", "a name in visible characters", name);
    expect.integer(owners.length, "the number of owners", 0, MAX_OWNERS);
    for (const owner of owners) {
      checkOwner(owner);
      expect.that(!owner.slice(0, -1).includes("*"), "--owner", "a name, with a * only at its end", owner);
    }
    if (role === "approver" && owners.length > 0)
      throw expect.error("Only an agent's token can be tied to owners.");
    if (this.list().some((token) => token.name === name))
      throw expect.error(`There is a token named ${name} already. Revoke it, or choose another name.`);
    const secret = `sallyport_${randomBytes(32).toString("hex")}`;
    const token: Token = { name, role, owners, createdAtMs: Date.now() };
    createFile(dirname(this.folder), join(this.folder, sha256(secret)), `${JSON.stringify(token)}\n`);
    return secret;
  }

  revoke(name: string): void {
    const files = [...this.#all()].flatMap(([hash, token]) =>
      token.name === name ? join(this.folder, hash) : [],
    );
    if (files.length === 0) throw new SallyportError("not-found", `No token is named ${printable(name)}.`);
    for (const file of files) {
      rmSync(file, { force: true });
      flushFolders(this.folder, file);
    }
  }

  #all(): Map<string, Token> {
    const hashes =
      this.#unlessAbsent(() => readdirSync(this.folder))?.filter((name) => HASH.test(name)) ?? [];
    const found = hashes.map((hash) => [hash, this.#read(hash)] as const);
    return new Map(found.filter((pair): pair is [string, Token] => pair[1] !== null));
  }

  #read(hash: string): Token | null {
    const file = join(this.folder, hash);
    const bytes = this.#unlessAbsent(() => readFileSync(file));
    if (bytes === null) return null;
    const { data } = STORED.safeParse(orNull(() => JSON.parse(new TextDecoder().decode(bytes))));
    if (data !== undefined) return data;
    throw new SallyportError(
      "state-corrupt",
      `${file} is not a token that this Sallyport can read. Remove it.`,
    );
  }

  #unlessAbsent<Value>(read: () => Value): Value | null {
    try {
      return read();
    } catch (error) {
      if (codeOf(error) === "ENOENT") return null;
      throw stateFailure(`Cannot read the tokens in ${this.folder}`, error);
    }
  }
}
