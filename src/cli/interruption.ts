import { ENDING_SIGNALS, signalStatus } from "./exit-status.js";

/** Well past the two seconds that a command gets between TERM and KILL. */
const LAST_RESORT_MS: number = 10_000;

/** Turns INT, TERM and HUP into an abort, so that the command is ended in order and recorded. */
export class Interruption {
  readonly #controller: AbortController = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  received: NodeJS.Signals | null = null;

  constructor() {
    for (const name of ENDING_SIGNALS) process.on(name, () => this.#receive(name));
  }

  #receive(name: NodeJS.Signals): void {
    // A terminal and a wrapper such as npx each deliver the same Ctrl-C.
    if (this.received !== null) return;
    this.received = name;
    this.#controller.abort();
    // Output that nobody reads would otherwise keep this process for ever.
    setTimeout(() => process.exit(signalStatus(name)), LAST_RESORT_MS).unref();
  }
}
