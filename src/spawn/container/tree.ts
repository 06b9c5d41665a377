import { closeSync, openSync, readSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Ending, Tree } from "../backend.js";
import { type Client, call, type Engine, removeLabelled } from "./engine.js";

const RETRY_PAUSE_MS: number = 1000;

export function containerName(entryId: string): string {
  return `sallyport-${entryId}`;
}

/** The client's exit code cannot tell a command's 125 or 137 from a failure or a kill, so the init's report must confirm it. */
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

  /** To `reportFile` the init writes the exit code, the number of leftovers, and whether TERM reached the command. */
  constructor(engine: Engine, id: string, client: Client, reportFile: string) {
    // Opened now, since the command could take away its permissions.
    const report = openSync(reportFile, "r");
    this.#engine = engine;
    this.#id = id;
    this.#client = client;
    this.ended = client.exited.then((code) => this.#conclude(code, report));
  }

  readonly terminate = (graceMs: number): void => {
    if (this.#hasExited) return;
    if (graceMs > 0 && this.#timers.length === 0) void this.#signal("TERM");
    this.#timers.push(setTimeout(() => void this.#kill(), graceMs));
  };

  async #kill(): Promise<void> {
    this.#isKilled = true;
    await this.#signal("KILL");
    // It may be stuck on output that nobody reads.
    this.#client.stdin.destroy();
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
    closeSync(report);
    const [, reported, leftovers, signalled] = /^(\d+) (\d+) (1?)\n/.exec(bytes.toString()) ?? [];
    const hasExited = code !== null && Number(reported) === code;
    // A client that fails gives 125 or 1, and a command can write the report too.
    const isDoubtful = code === 125 || (code === 1 && this.#engine.name === "docker");
    if (!hasExited || isDoubtful) await this.#remove();
    if (hasExited)
      return { kind: "exited", code, leftovers: Number(leftovers), interrupted: signalled === "1" };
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
