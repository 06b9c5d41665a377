import { appendFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { assign, createMachine } from "xstate";
import { arrowOf, transitionsOf } from "../../scripts/state-diagram.js";

export function arrowsOf(machine): string[] {
  return transitionsOf(machine.root).map(arrowOf);
}

/** A copy of the machine that calls `effect` on every transition, and adds what it returns to the context. */
export function withEffect(machine, effect: (arrow: string, context) => object | undefined) {
  const copy = createMachine(machine.config, machine.implementations);
  for (const transition of transitionsOf(copy.root)) {
    const arrow = arrowOf(transition);
    transition.actions = [...transition.actions, assign(({ context }) => effect(arrow, context) ?? {})];
  }
  return copy;
}

/** Each file stays valid, as after the least write that there could be. */
export function appendToEach(folder: string): undefined {
  for (const name of readdirSync(folder)) appendFileSync(join(folder, name), "\n");
}
