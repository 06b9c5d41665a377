import { messageOf, SallyportError } from "../../errors.js";
import { expect } from "../../expect.js";
import { WAY_OUT } from "../../store/failure.js";
import { readingCalls } from "../calls.js";
import type { LogSettings } from "../log.js";
import { checkHead } from "../options.js";
import type { AuditRecord } from "../types.js";
import { ChainSource } from "./chain-source.js";
import { type Chain, listChains, noGate } from "./chains.js";
import { FleetDatabase } from "./database.js";
import { logFleet } from "./log.js";
import { checkGateName, checkUrl } from "./options.js";
import { hasTables } from "./schema.js";
import type { FleetAudit, FleetOptions, FleetVerification } from "./types.js";
import { verifyFleet } from "./verify.js";

/** Reads what gates have shipped. It writes nothing, and holds one connection until it is closed. */
export async function openFleet(options: FleetOptions): Promise<FleetAudit> {
  expect.fields(options, "options", ["from", "gate", "onUnreadable"]);
  const { from, gate, onUnreadable } = options;
  expect.callback(onUnreadable, "onUnreadable");
  checkUrl(from, "from");
  checkGateName(gate);
  const database = await FleetDatabase.open(from);
  try {
    if (!(await hasTables(database))) throw noGate(database, gate);
  } catch (error) {
    await database.close();
    throw error;
  }
  const pass = (): Pass => new Pass(database, gate, onUnreadable);
  let isClosed = false;
  const close = (): Promise<void> => {
    isClosed = true;
    return database.close();
  };
  return {
    ...readingCalls({
      read: (use) => pass().read(use),
      log: (settings) => pass().log(settings),
      isClosed: () => isClosed,
      gate,
    }),
    async verify(options = {}): Promise<FleetVerification> {
      const head = checkHead(options);
      return pass().read((sources) => verifyFleet(database, sources, head, options.onProgress));
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}

/** One reading of the chosen gates. If a gate's records cannot be read, the error names that gate. */
class Pass {
  readonly #database: FleetDatabase;
  readonly #gate: string | undefined;
  readonly #onUnreadable: FleetOptions["onUnreadable"];
  #current: ChainSource | undefined;

  constructor(database: FleetDatabase, gate: string | undefined, onUnreadable: FleetOptions["onUnreadable"]) {
    this.#database = database;
    this.#gate = gate;
    this.#onUnreadable = onUnreadable;
  }

  read<Value>(use: (sources: AsyncIterable<ChainSource>) => Promise<Value>): Promise<Value> {
    return use(this.#sources(() => true)).catch((error) => Promise.reject(this.#named(error)));
  }

  async *log(settings: LogSettings): AsyncGenerator<AuditRecord> {
    try {
      yield* logFleet((isWanted) => this.#sources(isWanted), settings);
    } catch (error) {
      if (!settings.isStopped()) throw this.#named(error);
    }
  }

  async *#sources(isWanted: (chain: Chain) => boolean): AsyncGenerator<ChainSource> {
    const chains = await listChains(this.#database, this.#gate);
    for await (this.#current of ChainSource.each(this.#database, chains.filter(isWanted), this.#onUnreadable))
      yield this.#current;
    this.#current = undefined;
  }

  #named(error: unknown): unknown {
    if (this.#current === undefined || (error instanceof SallyportError && error.code !== "state-corrupt"))
      return error;
    const message = `Gate ${this.#current.origin.gate}: ${messageOf(error).replace(WAY_OUT, "").trim()}`;
    return new SallyportError("fleet-unusable", message, { cause: error });
  }
}
