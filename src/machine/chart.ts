import { type ActorRefFrom, assertEvent, assign, setup } from "xstate";
import { mintAdmission } from "./admission.js";
import { classify, mustWait } from "./classify.js";
import { applyRules, type Context, initialContext, known, type MachineEvent } from "./context.js";
import type { MachineInput } from "./inputs.js";
import { makePlan } from "./plan.js";
import { disqualify } from "./qualify.js";
import {
  CANCELLED,
  MAX_QUEUED_PER_OWNER,
  POLICY_CHANGED,
  POLICY_UNTRUSTED,
  QUEUE_FULL,
  type Refusal,
  refusalByRules,
} from "./refusal.js";

export type RequestActor = ActorRefFrom<typeof requestMachine>;

/** The way of one request. Every command that starts has passed through `admitted`, and only once. */
export const requestMachine = setup({
  types: {} as { input: MachineInput; context: Context; events: MachineEvent },
  guards: {
    cancelled: ({ context }) => known(context, "observation").cancelled,
    policyUntrusted: ({ context }) => known(context, "observation").standing === "untrusted",
    policyChanged: ({ context }) => known(context, "observation").standing === "changed",
    queueFull: ({ context }) =>
      context.request.wait && known(context, "observation").owner.queuedAhead >= MAX_QUEUED_PER_OWNER,
    mustWait: ({ context }) => mustWait(context.request, known(context, "observation").owner),
    unqualified: ({ context }) => context.refusal !== null,
    notAllowed: ({ context }) => known(context, "verdict").decision !== "allow",
    noSuchProgram: ({ context }) => "obstacle" in known(context, "observation").evidence.executable,
  },
  actions: {
    visit: assign(({ context }, state: string) => ({ path: [...context.path, state] })),
    classify: assign(({ context, event }) => {
      assertEvent(event, "LOCKED");
      return {
        observation: event.observation,
        mode: classify(context.request.target, event.observation.owner),
      };
    }),
    qualify: assign(({ context }) => ({
      refusal: disqualify(known(context, "mode"), context.policy, known(context, "observation")),
    })),
    evaluate: assign(({ context }) => ({ verdict: applyRules(context) })),
    refuse: assign((_, refusal: Refusal) => ({ refusal })),
    refuseByRules: assign(({ context }) => ({ refusal: refusalByRules(known(context, "verdict")) })),
    plan: assign(({ context }) => ({
      plan: makePlan(context, known(context, "mode"), known(context, "observation")),
    })),
    admit: assign(({ context }) => ({ admission: mintAdmission(known(context, "plan")) })),
  },
}).createMachine({
  id: "request",
  context: ({ input }) => initialContext(input),
  initial: "received",
  states: {
    received: {
      entry: visit("received"),
      on: { LOCKED: "classifying" },
    },
    classifying: {
      entry: [visit("classifying"), "classify"],
      always: [
        { guard: "cancelled", ...refuse(CANCELLED) },
        { guard: "policyUntrusted", ...refuse(POLICY_UNTRUSTED) },
        { guard: "policyChanged", ...refuse(POLICY_CHANGED) },
        { guard: "queueFull", ...refuse(QUEUE_FULL) },
        { guard: "mustWait", target: "queued" },
        { target: "qualifying" },
      ],
    },
    queued: {
      entry: visit("queued"),
      on: { LOCKED: "classifying" },
    },
    qualifying: {
      entry: [visit("qualifying"), "qualify"],
      always: [{ guard: "unqualified", target: "refused" }, { target: "evaluating" }],
    },
    evaluating: {
      entry: [visit("evaluating"), "evaluate"],
      always: [
        { guard: "notAllowed", target: "refused", actions: "refuseByRules" },
        { guard: "noSuchProgram", target: "unstartable" },
        { target: "committing" },
      ],
    },
    committing: {
      entry: [visit("committing"), "plan"],
      on: { COMMITTED: "admitted", COMMIT_FAILED: "unrecorded" },
    },
    admitted: {
      entry: [visit("admitted"), "admit"],
      on: { LAUNCHED: "running", SETTLED: "settled" },
    },
    running: { entry: visit("running"), on: { SETTLED: "settled" } },
    settled: { entry: visit("settled"), type: "final" },
    refused: { entry: visit("refused"), type: "final" },
    unstartable: { entry: visit("unstartable"), type: "final" },
    unrecorded: { entry: visit("unrecorded"), type: "final" },
  },
});

function visit(state: string): { type: "visit"; params: string } {
  return { type: "visit", params: state };
}

function refuse(refusal: Refusal): { target: "refused"; actions: { type: "refuse"; params: Refusal } } {
  return { target: "refused", actions: { type: "refuse", params: refusal } };
}
