import { readSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Ending, Tree } from "../backend.js";
import type { Client } from "./client.js";
import { call, type Engine, removeLabelled } from "./engine.js";

const RETRY_PAUSE_MS: number = 1000;

export function containerName(entryId: string): string {
  return `sallyport-${entryId}`;
}

/** The client's end says little about the container's, so the init's report or the engine must confirm it. */
export class ContainerTree implements Tree {
  /** The host may not see the container's processes. Recovery finds it by its label. */
  readonly root: Tree["root"] = Promise.resolve(null);
  readonly ended: Promise<Ending>;
  readonly #engine: Engine;
  readonly #id: string;
  readonly #client: Client;
  readonly #timers: NodeJS.Timeout[] = [];
  #hasExited: boolean = false;
  #isKilled: boolean = false;

  /** `report` is a descriptor of the file to which the init writes the exit code and the number of leftovers. */
  constructor(engine: Engine, id: string, client: Client, report: number) {
    this.#engine = engine;
    this.#id = id;
    this.#client = client;
    this.ended = client.exited.then((code) => this.#conclude(code, report));
  }

  terminate(graceMs: number): boolean {
    if (this.#hasExited) return false;
    if (graceMs > 0 && this.#timers.length === 0) void this.#signal("TERM");
    this.#timers.push(setTimeout(() => void this.#kill(), graceMs));
    return true;
  }

  async #kill(): Promise<void> {
    this.#isKilled = true;
    await this.#signal("KILL");
    // It may be stuck on output that nobody reads.
    this.#client.kill();
  }

  /** It fails if the container has just ended. Any other failure is made up for by the removal. */
  async #signal(name: "TERM" | "KILL"): Promise<void> {
    await call(this.#engine, ["kill", `--signal=${name}`, containerName(this.#id)]).catch(() => {});
  }

  async #conclude(code: number | null, report: number): Promise<Ending> {
    this.#hasExited = true;
    for (const timer of this.#timers) clearTimeout(timer);
    const bytes = Buffer.alloc(32);
    readSync(report, bytes, 0, bytes.length, 0);
    const [, reported, leftovers] = /^(\d+) (\d+)\n/.exec(bytes.toString()) ?? [];
    const hasExited = code !== null && Number(reported) === code;
    // A client that fails gives 125 or 1, and a command can write the report too.
    const isDoubtful = code === 125 || (code === 1 && this.#engine.name === "docker");
    if (!hasExited || isDoubtful) await this.#remove();
    if (hasExited) return { kind: "exited", code, leftovers: Number(leftovers) };
    return { kind: this.#isKilled ? "killed" : "lost" };
  }

  /** An entry whose container may be alive has not ended, however long the engine is away. */
  async #remove(): Promise<void> {
    for (;;) {
      try {
        return await removeLabelled(this.#engine, `sallyport.entry=${this.#id}`);
      } catch {
        await sleep(RETRY_PAUSE_MS);
      }
    }
  }
}
