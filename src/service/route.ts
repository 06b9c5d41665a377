import type { z } from "zod";
import type { GateContext } from "../gate/context.js";
import type { Gate } from "../gate/types.js";
import type { Call, Calls } from "./calls.js";
import type { Launches } from "./launches.js";
import type { FrameStream } from "./stream.js";
import type { Token } from "./tokens.js";

/** What all requests to one service share. */
export interface Shared {
  readonly context: GateContext;
  readonly calls: Calls;
  readonly launches: Launches;
}

/** One request whose token has been checked. */
export interface Exchange extends Shared {
  /** It records answers under the token's name. */
  readonly gate: Gate;
  readonly token: Token;
  readonly path: string;
  /** The path's `:id`. */
  readonly id: string;
  readonly key: string | undefined;
  readonly call: Call;
  /** For a route that `streams`. */
  readonly stream: FrameStream;
  markReplayed(): void;
}

export interface Route<Input = unknown> {
  readonly method: "GET" | "POST";
  readonly path: string;
  readonly summary: string;
  /** An approver may also do all that an agent may. */
  readonly role: Token["role"];
  /** The body, or the query of a `GET`. */
  readonly input: z.ZodType<Input>;
  /** The answer, or each frame. Absent: `null`. */
  readonly output?: z.ZodType;
  readonly streams?: true;
  readonly takesKey?: boolean;
  handle(input: Input, exchange: Exchange): Promise<unknown>;
}

/** Ties the handler's type to the schema's. */
export function route<Input>(definition: Route<Input>): Route {
  return definition;
}
