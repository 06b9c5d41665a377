import type { Plan } from "./plan.js";

declare const admitted: unique symbol;

/** The right to launch one plan, once. It carries no data, so a copy or a look-alike is worthless. */
export interface Admission {
  readonly [admitted]: true;
}

const unredeemed: WeakMap<Admission, Plan> = new WeakMap();

/** For the chart's `admitted` state alone. */
export function mintAdmission(plan: Plan): Admission {
  const admission = Object.freeze({}) as Admission;
  unredeemed.set(admission, plan);
  return admission;
}

export function redeemAdmission(admission: Admission): Plan {
  const plan = unredeemed.get(admission);
  if (plan === undefined) throw new Error("This admission was already used, or the machine did not make it.");
  unredeemed.delete(admission);
  return plan;
}
