import { Readable, Writable } from "node:stream";
import type { Gate } from "../gate/types.js";
import { type Admission, redeemAdmission } from "../machine/admission.js";
import type { BackendEvidence, Finding, Obstacle } from "../machine/inputs.js";
import type { Plan } from "../machine/plan.js";
import type { Backend, Ending, Launched } from "../spawn/backend.js";
import type { FakeGateOptions } from "./fake-gate.js";

/** What a command is to seem to have done. */
export interface FakeAnswer {
  readonly exitCode?: number;
  readonly stdout?: string;
  readonly stderr?: string;
}

type Respond = (plan: Plan) => FakeAnswer | Promise<FakeAnswer>;

const NO_INSTANCES: Obstacle = {
  cause: "The fake backend keeps no instances.",
  remedy: "Use a real backend.",
};

/** Redeems admissions as a real backend does, and starts nothing. It stands in for bubblewrap. */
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

  /** Not `async`, so that a spent admission throws at once. */
  launch(admission: Admission): Promise<Launched> {
    const plan = redeemAdmission(admission);
    this.launched.push(plan);
    const [stdout, stderr] = [new Readable({ read: () => {} }), new Readable({ read: () => {} })];
    let settle: ((ending: Ending) => void) | null = null;
    const ended = new Promise<Ending>((resolve) => {
      settle = resolve;
    });
    const end = (ending: Ending, output: FakeAnswer = {}): boolean => {
      if (settle === null) return false;
      if (output.stdout) stdout.push(output.stdout);
      if (output.stderr) stderr.push(output.stderr);
      for (const stream of [stdout, stderr]) stream.push(null);
      settle(ending);
      settle = null;
      return true;
    };
    Promise.resolve(plan)
      .then(this.#respond)
      .then((answer) => end({ kind: "exited", code: answer.exitCode ?? 0, leftovers: 0 }, answer))
      .catch((error) => end({ kind: "unstarted", obstacle: this.diagnose(String(error)) }));
    const stdin = plan.stdin === "none" ? null : new Writable({ write: (_chunk, _encoding, done) => done() });
    const terminate = (): boolean => end({ kind: "killed" });
    return Promise.resolve({
      stdin,
      stdout,
      stderr,
      root: Promise.resolve(null),
      ended,
      terminate,
      resize: () => {},
    });
  }

  fingerprint(): string {
    return "fake";
  }

  async probe(): Promise<Finding<BackendEvidence>> {
    return { found: { name: "bubblewrap", version: "fake", lacks: [] } };
  }

  async testIsolation(): Promise<Finding<"passed">> {
    return { obstacle: NO_INSTANCES };
  }

  diagnose(stderr: string): Obstacle {
    return { cause: `The fake backend failed: ${stderr}`, remedy: "See the function that answers for it." };
  }

  prove(): null {
    return null;
  }

  foldersOf(): null {
    return null;
  }

  async release(): Promise<void> {}

  async clearCache(): Promise<void> {}

  lacks(): [] {
    return [];
  }

  async close(): Promise<void> {}
}
