import type { Arbitrary } from "fast-check";
import { expect } from "../expect.js";
import type { Invocation } from "../policy/types.js";
import { scenarios as machineScenarios } from "./machine/arbitraries.js";
import type { Scenario } from "./public-scenario.js";
import { spell, spellingChoices } from "./search/spelling.js";

export { policies } from "./machine/arbitraries.js";

/** Requests, as `argv` or `command`, that would each run this command. They shrink towards its plain text. */
export function spellings(argv: readonly string[]): Arbitrary<Invocation> {
  const isCommand = Array.isArray(argv) && Boolean(argv[0]) && argv.every((word) => typeof word === "string");
  expect.that(isCommand, "argv", "a program and its arguments", argv);
  const command = { prefix: argv, leading: [], flags: [], rest: [] };
  return spellingChoices(false).map((spelling) => spell(command, spelling).invocation);
}

export function scenarios(): Arbitrary<Scenario> {
  return machineScenarios();
}
