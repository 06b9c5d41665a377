// Ships a journal as it grows. It holds a connection only during a round, and an idle gate makes one an hour.
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, orNull } from "../../errors.js";
import { expect } from "../../expect.js";
import { openStore, type Store } from "../../store/store.js";
import { backlog, keepUnshipped } from "../../store/transactions/shipping.js";
import { stateFolder } from "../options.js";
import { checkGateName, checkUrl } from "./options.js";
import { shipRound } from "./ship.js";

const PAUSE_MS: number = 3000;
const FIRST_RETRY_MS: number = 1000;
const MAX_RETRY_MS: number = 30_000;
/** Such a round also finds a database that was restored under an idle gate. */
const THOROUGH_EVERY_MS: number = 3_600_000;
const CLOSE_MS: number = 3000;
const REPEAT_LOG_MS: number = 600_000;
/** In that time, however many causes there are. */
const MAX_LOG_LINES: number = 8;

export interface ShippingOptions {
  readonly state: string;
  readonly to: string;
  readonly gate?: string | undefined;
  readonly log: (line: string) => void;
}

export interface ShippingStatus {
  readonly unshipped: number;
  /** The rounds that have failed since the start. */
  readonly failures: number;
  /** When the database last took records, or was found to have them all. */
  readonly lastShippedAtMs: number | null;
}

export interface Shipping {
  status(): ShippingStatus;
  /** Makes one last attempt, of about three seconds at most. It never rejects. */
  close(): Promise<void>;
}

/** Rejects only for bad options. From here on, `prune` keeps what is not yet shipped. */
export async function startShipping(options: ShippingOptions): Promise<Shipping> {
  checkUrl(options.to, "to");
  checkGateName(options.gate);
  expect.that(typeof options.log === "function", "log", "a function", options.log);
  const shipper = new Shipper({ ...options, state: stateFolder(options.state) });
  await shipper.start();
  return { status: () => shipper.status(), close: () => shipper.close() };
}

class Shipper {
  readonly #options: ShippingOptions;
  readonly #closing: AbortController = new AbortController();
  readonly #overdue: AbortController = new AbortController();
  readonly #logged: Set<string> = new Set();
  #loggedSinceMs: number = performance.now();
  #store: Store | undefined;
  #running: Promise<void> | undefined;
  #unshipped: number = 0;
  #failures: number = 0;
  #failuresInRow: number = 0;
  #lastShippedAtMs: number | null = null;
  #thoroughAtMs: number = 0;

  constructor(options: ShippingOptions) {
    this.#options = options;
  }

  async start(): Promise<void> {
    await this.#open()
      .then(keepUnshipped)
      .catch((error) => this.#fail(error));
    this.#running = this.#run();
  }

  status(): ShippingStatus {
    this.#isCurrent();
    return { unshipped: this.#unshipped, failures: this.#failures, lastShippedAtMs: this.#lastShippedAtMs };
  }

  async close(): Promise<void> {
    const timer = setTimeout(() => this.#overdue.abort(), CLOSE_MS);
    this.#closing.abort();
    await this.#running;
    clearTimeout(timer);
  }

  async #run(): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      if (!this.#isCurrent()) await this.#round(false, this.#overdue.signal);
      // It may take long, so it comes second, and gives way to the last attempt.
      if (performance.now() >= this.#thoroughAtMs && !(this.#failuresInRow > 0 && !this.#isCurrent()))
        await this.#round(true, signal);
      const retryMs = Math.min(MAX_RETRY_MS, FIRST_RETRY_MS * 2 ** (this.#failuresInRow - 1));
      await sleep(jittered(this.#failuresInRow > 0 ? retryMs : PAUSE_MS), null, { signal, ref: false }).catch(
        () => {},
      );
    }
    if (!this.#isCurrent()) await this.#round(false, this.#overdue.signal);
    if (!this.#isCurrent())
      this.#say(`Not yet shipped: ${this.#unshipped} records. They stay in the state folder.`);
    const store = this.#store;
    this.#store = undefined;
    await store?.database.close().catch(() => {});
  }

  async #round(isThorough: boolean, signal: AbortSignal): Promise<void> {
    const { to, gate } = this.#options;
    const onBatch = (): void => {
      this.#lastShippedAtMs = Date.now();
    };
    try {
      const { notices } = await shipRound(await this.#open(), { to, gate, isThorough, signal, onBatch });
      onBatch();
      for (const notice of notices) this.#sayOnce(notice);
      if (isThorough) this.#thoroughAtMs = performance.now() + jittered(THOROUGH_EVERY_MS);
      // Not while a thorough round is due, since that may be what fails.
      if (performance.now() < this.#thoroughAtMs) this.#recover();
    } catch (error) {
      if (!signal.aborted) this.#fail(error);
    }
  }

  async #open(): Promise<Store> {
    this.#store ??= await openStore(this.#options.state);
    return this.#store;
  }

  #isCurrent(): boolean {
    const found = orNull(() => this.#store && backlog(this.#store));
    this.#unshipped = found?.unshipped ?? this.#unshipped;
    return found?.isCurrent ?? false;
  }

  #fail(error: unknown): void {
    this.#failures += 1;
    this.#failuresInRow += 1;
    this.#sayOnce(`Shipping failed, and will be tried again. ${messageOf(error)}`);
  }

  #recover(): void {
    if (this.#failuresInRow > 0) this.#sayOnce("Shipping works again.");
    this.#failuresInRow = 0;
  }

  #sayOnce(line: string): void {
    if (performance.now() > this.#loggedSinceMs + REPEAT_LOG_MS) {
      this.#logged.clear();
      this.#loggedSinceMs = performance.now();
    }
    if (this.#logged.has(line) || this.#logged.size >= MAX_LOG_LINES) return;
    this.#logged.add(line);
    this.#say(line);
  }

  #say(line: string): void {
    orNull(() => this.#options.log(line));
  }
}

/** So that gates which started together, or met one outage, do not stay in step. */
function jittered(ms: number): number {
  return (ms * (2 + 2 * Math.random())) / 3;
}
