import { randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";
import { SallyportError } from "../errors.js";
import type { Handle } from "../runtime/types.js";
import { onAbort } from "../signals.js";
import type { Token } from "./tokens.js";

/** One request in progress, as another request of the same token can steer it. */
export class Call {
  /** The id that its entry will have. */
  readonly id: string = randomUUID();
  readonly #left: AbortController = new AbortController();
  readonly #cancelled: AbortController = new AbortController();
  /** Aborts when its client goes before the answer is whole. */
  readonly left: AbortSignal = this.#left.signal;
  /** Aborts when it is cancelled, or its client leaves. */
  readonly signal: AbortSignal = this.#cancelled.signal;
  /** From here on, its client's leaving does not cancel it. */
  readonly outliveClient: () => void = onAbort(this.left, () => this.cancel());
  /** Resolves once the answer has gone out, or its client has left. */
  readonly answered: Promise<void>;
  handle: Handle | undefined;

  constructor(response: ServerResponse) {
    this.answered = new Promise((resolve) => response.once("close", resolve));
    response.once("close", () => response.writableFinished || this.leave());
  }

  leave(): void {
    this.#left.abort();
  }

  cancel(): void {
    this.#cancelled.abort();
  }
}

export class Calls {
  readonly #named: Map<string, Call> = new Map();

  /** Returns what takes the names away again. */
  name(token: Token, call: Call, ids: readonly string[]): () => void {
    const names = ids.map((id) => nameOf(token, id));
    for (const name of names) this.#named.set(name, call);
    return () => {
      for (const name of names) if (this.#named.get(name) === call) this.#named.delete(name);
    };
  }

  find(token: Token, id: string): Call {
    const call = this.#named.get(nameOf(token, id));
    if (call !== undefined) return call;
    throw new SallyportError("not-found", "This token has no request in progress with this id.");
  }
}

function nameOf({ name }: Token, id: string): string {
  return `${name}\n${id}`;
}
