import type { AnyMachineSnapshot, AnyStateMachine, AnyTransitionDefinition, InspectionEvent } from "xstate";
import { createActor } from "xstate";
import { type Admission, redeemAdmission } from "../../machine/admission.js";
import type { Context, MachineEvent } from "../../machine/context.js";
import type { MachineInput } from "../../machine/inputs.js";
import type { Plan } from "../../machine/plan.js";

/** One transition, those that pass at once included. */
export interface Step {
  readonly transition: AnyTransitionDefinition;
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
  const inspect = (seen: InspectionEvent): void => {
    if (seen.type !== "@xstate.microstep") return;
    const { value: state, context } = seen.snapshot as AnyMachineSnapshot;
    const event = seen.event as MachineEvent;
    for (const transition of seen._transitions) steps.push({ transition, event, state, context });
  };
  const actor = createActor(machine, { input, inspect });
  actor.subscribe({ error: () => {} });
  actor.start();
  for (const event of events) if (actor.getSnapshot().status === "active") actor.send(event);
  const { status, error } = actor.getSnapshot();
  if (status === "error") throw error;

  const admissions = new Set<Admission>(steps.flatMap(({ context }) => context.admission ?? []));
  return { steps, launched: [...admissions].map(redeemAdmission) };
}
