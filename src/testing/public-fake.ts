import type { Gate } from "../gate/types.js";
import type { Mode } from "../machine/classify.js";
import type { Invocation } from "../policy/types.js";
import { type FakeAnswer, FakeBackend as WholeFake } from "./fake-backend.js";
import type { FakeGateOptions } from "./fake-gate.js";

/** The part of a plan that a test may rely on. */
export interface FakePlan {
  readonly id: string;
  readonly mode: Mode;
  readonly invocation: Invocation;
  readonly cwd: string;
  readonly environment: Readonly<Record<string, string>>;
  readonly timeoutMs: number | null;
}

/** The part of the fake that a test may rely on. The backend interface behind it is free to change. */
export interface FakeBackend {
  /** Every plan that reached it, in order. */
  readonly launched: readonly FakePlan[];
  /** A real gate, with a temporary state folder, that sends this backend all that it admits. */
  openGate(options?: FakeGateOptions): Promise<Gate>;
}

/** Starts nothing. A command seems to run until `respond` settles, and never to have started if that throws. */
export const FakeBackend: new (
  respond?: (plan: FakePlan) => FakeAnswer | Promise<FakeAnswer>,
) => FakeBackend = WholeFake;
