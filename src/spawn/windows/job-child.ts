import { EventEmitter } from "node:events";
import { PassThrough } from "node:stream";
import { finished } from "node:stream/promises";
import type { Launched } from "../backend.js";
import { launchInJob } from "./backend.js";
import { commandLineOf } from "./command-line.js";
import type { Creation } from "./create-process.js";

/** A helper in a job object of ours, with a `ChildProcess`'s streams and events. See `createProcess` for why. */
export class JobChild extends EventEmitter {
  readonly stdin: PassThrough = new PassThrough();
  readonly stdout: PassThrough = new PassThrough();
  readonly stderr: PassThrough = new PassThrough();
  readonly #launched: Promise<Launched | null>;

  constructor(program: string, words: readonly string[], place: Pick<Creation, "cwd" | "environment">) {
    super();
    const launch = async (): Promise<Launched> =>
      launchInJob({ application: program, commandLine: commandLineOf([program, ...words]), ...place }, true);
    this.#launched = launch().catch((error) => {
      this.emit("error", error);
      return null;
    });
    void this.#launched.then((launched) => launched && this.#follow(launched));
  }

  /** Ends its descendants too. */
  kill(): void {
    void this.#launched.then((launched) => launched?.terminate(0));
  }

  async #follow(launched: Launched): Promise<void> {
    const { stdin, ended } = launched;
    // Destroying ours, unlike ending it, drops what is unsent.
    if (stdin) this.stdin.once("close", () => this.stdin.readableEnded || stdin.destroy()).pipe(stdin);
    const drained = (["stdout", "stderr"] as const).map((name) => {
      const [theirs, ours] = [launched[name], this[name]];
      theirs.on("error", () => ours.end()).pipe(ours.once("close", () => theirs.destroy()));
      return finished(ours).catch(() => {});
    });
    const ending = await ended;
    const code = ending.kind === "exited" ? ending.code : null;
    stdin?.destroy();
    this.emit("exit", code);
    await Promise.all(drained);
    this.emit("close", code);
  }
}
