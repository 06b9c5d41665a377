import { type AnyMachineSnapshot, type AnyStateMachine, createActor } from "xstate";
import type { Admission } from "../../machine/admission.js";
import type { Context, MachineEvent } from "../../machine/context.js";
import type { MachineInput } from "../../machine/inputs.js";
import type { Plan } from "../../machine/plan.js";
import { FakeBackend } from "../fake-backend.js";

/** One transition, those that pass at once included. */
export interface Step {
  readonly event: MachineEvent;
  readonly state: string;
  readonly context: Context;
}

export interface Trace {
  readonly steps: readonly Step[];
  readonly launched: readonly Plan[];
}

/** Plays the most careless gate there could be: it launches every admission it glimpses, in any state. */
export function play(machine: AnyStateMachine, input: MachineInput, events: readonly MachineEvent[]): Trace {
  const steps: Step[] = [];
  const actor = createActor(machine, {
    input,
    inspect: (seen) => {
      if (seen.type !== "@xstate.microstep") return;
      const { value, context } = seen.snapshot as AnyMachineSnapshot;
      if (seen._transitions.length > 0)
        steps.push({ event: seen.event as MachineEvent, state: value, context });
    },
  });
  actor.subscribe({ error: () => {} });
  actor.start();
  for (const event of events) {
    if (actor.getSnapshot().status === "active") actor.send(event);
  }
  const { status, error } = actor.getSnapshot();
  if (status === "error") throw error;

  const backend = new FakeBackend();
  const admissions = new Set<Admission>(steps.flatMap(({ context }) => context.admission ?? []));
  for (const admission of admissions) void backend.launch(admission);
  return { steps, launched: backend.launched };
}
