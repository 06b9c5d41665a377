import { Readable, Writable } from "node:stream";
import type { Gate } from "../gate/types.js";
import type { BackendEvidence, Finding } from "../machine/inputs.js";
import type { Plan } from "../machine/plan.js";
import type { AdmittedPlan, Backend, Ending, Launched, Sandbox } from "../spawn/backend.js";
import type { FakeGateOptions } from "./fake-gate.js";

/** What a command is to seem to have done. */
export interface FakeAnswer {
  readonly exitCode?: number;
  readonly stdout?: string;
  readonly stderr?: string;
}

const REMEDY: string = "See the function that answers for it.";

type Respond = (plan: Plan) => FakeAnswer | Promise<FakeAnswer>;

/** Starts nothing. It stands in for bubblewrap. */
export class FakeBackend implements Backend {
  readonly spec: string = JSON.stringify({ kind: "fake" });
  readonly helpers: readonly string[] = [];
  readonly launched: Plan[] = [];
  readonly #respond: Respond;

  constructor(respond: Respond = () => ({})) {
    this.#respond = respond;
  }

  async openGate(options: FakeGateOptions = {}): Promise<Gate> {
    // The gate needs native modules that the rest of this package does without.
    return (await import("./fake-gate.js")).openFakeGate(this, options);
  }

  async build(plan: AdmittedPlan): Promise<Sandbox> {
    this.launched.push(plan);
    return { start: async () => this.#pretend(plan), discard: async () => {} };
  }

  #pretend(plan: Plan): Launched {
    const [stdout, stderr] = [new Readable({ read: () => {} }), new Readable({ read: () => {} })];
    let settle: ((ending: Ending) => void) | null = null;
    const ended = new Promise<Ending>((resolve) => {
      settle = resolve;
    });
    const end = (ending: Ending, output: FakeAnswer = {}): void => {
      if (settle === null) return;
      if (output.stdout) stdout.push(output.stdout);
      if (output.stderr) stderr.push(output.stderr);
      for (const stream of [stdout, stderr]) stream.push(null);
      settle(ending);
      settle = null;
    };
    Promise.resolve(plan)
      .then(this.#respond)
      .then((answer) => end({ kind: "exited", code: answer.exitCode ?? 0, leftovers: 0 }, answer))
      .catch((error) =>
        end({ kind: "unstarted", obstacle: { cause: `The fake backend failed: ${error}`, remedy: REMEDY } }),
      );
    const stdin = plan.stdin === "none" ? null : new Writable({ write: (_chunk, _encoding, done) => done() });
    const terminate = (): void => end({ kind: "killed" });
    return { stdin, stdout, stderr, root: Promise.resolve(null), ended, terminate, resize: () => {} };
  }

  fingerprint(): string {
    return "fake";
  }

  async probe(): Promise<Finding<BackendEvidence>> {
    return { found: { name: "bubblewrap", version: "fake", lacks: [] } };
  }

  async clearCache(): Promise<void> {}

  lacks(): [] {
    return [];
  }

  async close(): Promise<void> {}
}
