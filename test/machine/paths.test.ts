import { expect, test } from "vitest";
import { createActor } from "xstate";
import { getShortestPaths } from "xstate/graph";
import { transitionsOf } from "../../scripts/state-diagram.js";
import { requestMachine } from "../../src/machine/chart.js";
import { RequestFlow } from "../../src/machine/drive.js";
import { MAX_JOBS_PER_WORKSPACE, MAX_QUEUED_PER_OWNER } from "../../src/machine/refusal.js";
import { normalise } from "../../src/policy/normalise.js";
import {
  approvalWith,
  instanceWith,
  MISSING,
  observationWith,
  requestWith,
} from "../../src/testing/machine/inputs.js";
import { withStates } from "./broken-machines.js";

const OBSERVATIONS = [
  {},
  { cancelled: true },
  { runningJobs: MAX_JOBS_PER_WORKSPACE },
  { standing: "untrusted" },
  { standing: "changed" },
  { owner: { queuedAhead: MAX_QUEUED_PER_OWNER } },
  { owner: { instance: instanceWith() } },
  { evidence: { backend: MISSING } },
  { evidence: { cwd: MISSING } },
  { evidence: { undo: { roots: [], isRunning: false, conflicts: [], conflictCount: 0 } } },
  { evidence: { executable: MISSING } },
].map(observationWith);

const EVENTS = [
  ...OBSERVATIONS.map((observation) => ({ type: "LOCKED", observation })),
  ...[{}, { state: "granted" }, { state: "denied" }, { approverAtHand: true }].map((parts) => ({
    type: "APPROVAL_READ",
    approval: approvalWith(parts),
  })),
  ...["COMMITTED", "COMMIT_FAILED", "LAUNCHED", "NOT_LAUNCHED", "ENDED"].map((type) => ({ type })),
];

const INPUTS = ["allow", "ask", "deny"].flatMap((decision) =>
  [{ wait: true }, { background: true }, { target: "host" }, { target: "host", undo: "id" }].map((parts) => ({
    policy: normalise({ default: decision }),
    request: requestWith(parts),
  })),
);

test("the paths generated from the chart take every transition", () => {
  expect(untaken(requestMachine)).toEqual([]);
});

test("a new event or guarded branch that no path takes is noticed", () => {
  const { evaluating, running } = requestMachine.config.states;
  const grown = withStates({
    evaluating: { always: [{ guard: () => false, target: "refused" }, ...evaluating.always] },
    running: { on: { ...running.on, LOST: "settled" } },
  });
  expect(untaken(grown)).toEqual(["evaluating -> refused", "running -> settled"]);
});

test("the gate's driver follows each path, and holds an admission only once admitted", () => {
  for (const { input, events, end } of pathsOf(requestMachine)) {
    const flow = new RequestFlow(input);
    for (const event of events) flow.send(event);
    const { path, admission, refusal } = flow.context;
    expect([flow.state, path]).toEqual([end.value, end.context.path]);
    expect(admission !== null, path.join(" ")).toBe(path.includes("admitted"));
    expect(refusal !== null, path.join(" ")).toBe(flow.state === "refused");
  }
});

function pathsOf(machine) {
  return INPUTS.flatMap((input) =>
    getShortestPaths(machine, {
      input,
      events: EVENTS,
      serializeState: ({ context }) => `${context.path} ${context.refusal?.code}`,
      stopWhen: ({ context }) =>
        context.path.filter((state) => state === "queued" || state === "awaiting").length > 1,
    }).map(({ state, steps }) => ({ input, end: state, events: steps.slice(1).map(({ event }) => event) })),
  );
}

/** The graph shows only states at rest, so each path is run again to see the `always` branches it takes. */
function untaken(machine) {
  const taken = new Set();
  const inspect = (seen) => {
    if (seen.type === "@xstate.microstep") for (const transition of seen._transitions) taken.add(transition);
  };
  for (const { input, events } of pathsOf(machine)) {
    const actor = createActor(machine, { input, inspect }).start();
    for (const event of events) actor.send(event);
  }
  return transitionsOf(machine.root)
    .filter((transition) => !taken.has(transition))
    .map(({ source, target }) => `${source.key} -> ${target?.[0].key}`);
}
