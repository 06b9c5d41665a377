import assert from "node:assert/strict";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createMachine, initialTransition, transition } from "xstate";
import { getSimplePaths } from "xstate/graph";
import { instanceAfter, instanceMachine, stateOf } from "../../src/machine/instance-chart.js";
import {
  ADMIT_KEPT,
  ADMIT_SINGLE,
  DRAIN,
  ENTRY_ENDED,
  HOLDER_STARTED,
  instanceFrom,
  observed,
  RETIRE,
  RETIRED,
  WAYS_TO,
} from "./instance-events.js";
import { arrowsOf, withEffect } from "./planted.js";

describe("paths generated from the chart", () => {
  const events = [
    ...[ADMIT_SINGLE, ADMIT_KEPT, HOLDER_STARTED, ENTRY_ENDED, DRAIN, RETIRE, RETIRED],
    ...[{}, { nowMs: 2000 }, { isHolderAlive: false }, { policyDigest: "other" }].map(observed),
  ];
  // A simple path never comes back to a state, so each is also followed by every event.
  const paths = getSimplePaths(instanceMachine, { events })
    .map(({ steps }) => steps.slice(1).map(({ event }) => event))
    .flatMap((path) => events.map((event) => [...path, event]));

  test("take every transition", () => {
    const taken = new Set();
    const machine = withEffect(instanceMachine, (arrow) => void taken.add(arrow));
    for (const path of paths) stepsOf(machine, path);
    expect(arrowsOf(instanceMachine).filter((arrow) => !taken.has(arrow))).toEqual([]);
  });

  test("lead `instanceAfter` to where they lead the chart", () => {
    expect(paths.length).toBeGreaterThan(events.length);
    for (const path of paths) {
      const { value, context } = stepsOf(instanceMachine, path).at(-1).next;
      expect(instanceFrom(...path)).toEqual(value === "absent" ? null : { ...context, state: value });
    }
  });
});

const RUNS = { seed: 2, numRuns: 500 };
const times = fc.integer({ min: 950, max: 1250 });
const anyEvent = fc.oneof(
  fc.constantFrom(ADMIT_SINGLE, ADMIT_KEPT),
  fc.constantFrom(HOLDER_STARTED, { ...HOLDER_STARTED, holder: "holder-2" }),
  times.map((nowMs) => ({ ...ENTRY_ENDED, nowMs })),
  fc.constantFrom(DRAIN, { ...DRAIN, lease: null }, RETIRE, RETIRED, { ...RETIRE, reason: "crowded-out" }),
  fc
    .record({
      nowMs: times,
      entries: fc.nat(2),
      isHolderAlive: fc.constantFrom(true, true, false),
      policyDigest: fc.constantFrom("this", "other", null),
    })
    .map(observed),
);
const lives = fc
  .tuple(fc.constantFrom([], ...Object.values(WAYS_TO)), fc.array(anyEvent, { maxLength: 12 }))
  .map((parts) => parts.flat());

const { starting, live, retiring } = instanceMachine.config.states;
const whenObserved = (name, holds) =>
  instanceMachine.provide({ guards: { [name]: ({ event }) => holds(event) } });

/** Each checks one step, and must fail for the broken machines beside it. */
const PROPERTIES = {
  "the stored fields give the chart's state": {
    check({ next }) {
      if (next.value !== "absent")
        assert.equal(stateOf(JSON.parse(JSON.stringify(next.context))), next.value);
    },
    broken: {
      "goes live without its holder": withState("starting", {
        on: { ...starting.on, HOLDER_STARTED: "live" },
      }),
      "retires without a reason": withState("live", { on: { ...live.on, RETIRE: "retiring" } }),
    },
  },
  "a retiring instance changes only by going": {
    check({ last, event, next }) {
      if (last.value !== "retiring") return;
      if (event.type === "RETIRED") assert.equal(next.value, "absent");
      else assert.deepEqual([next.value, next.context], [last.value, last.context]);
    },
    broken: {
      "comes back when a holder starts": withState("retiring", {
        on: { ...retiring.on, HOLDER_STARTED: "live" },
      }),
      "changes its reason": withState("retiring", { on: { ...retiring.on, RETIRE: { actions: "retire" } } }),
    },
  },
  "an instance with entries is retired by OBSERVED only when its holder is lost": {
    check({ last, event, next }) {
      if (event.type !== "OBSERVED" || event.entries === 0 || last.value === "retiring") return;
      const isLost = last.value === "live" && !event.isHolderAlive;
      const expected = isLost ? ["retiring", "holder-lost"] : [last.value, null];
      assert.deepEqual([next.value, next.context.retiring], expected);
    },
    broken: {
      "calls a busy instance idle": whenObserved("idle", ({ nowMs }) => nowMs >= 1100),
      "retires a busy one for a new policy": whenObserved(
        "policyChanged",
        (seen) => seen.policyDigest === "other",
      ),
      "gives up on a holder that is starting": whenObserved("holderLost", (seen) => !seen.isHolderAlive),
    },
  },
};

describe.each(Object.entries(PROPERTIES))("%s", (_, { check, broken }) => {
  const property = (machine) => fc.property(lives, (events) => stepsOf(machine, events).forEach(check));

  test("holds for the real machine", () => fc.assert(property(instanceMachine), RUNS));

  test.each(Object.entries(broken))("fails for one that %s", (_fault, machine) => {
    const { errorInstance } = fc.check(property(machine), { ...RUNS, endOnFailure: true });
    expect(errorInstance).toMatchObject({ code: "ERR_ASSERTION" });
  });
});

test("the properties' runs take every transition", () => {
  const taken = new Set();
  const machine = withEffect(instanceMachine, (arrow) => void taken.add(arrow));
  for (const events of fc.sample(lives, RUNS)) stepsOf(machine, events);
  expect(arrowsOf(instanceMachine).filter((arrow) => !taken.has(arrow))).toEqual([]);
});

test("an instance that is stored and read back after each event goes the same way", () => {
  const throughStore = (instance, event) => {
    const next = instanceAfter(instance, event);
    if (next === null) return null;
    const { state: _state, ...stored } = JSON.parse(JSON.stringify(next));
    return { ...stored, state: stateOf(stored) };
  };
  const property = fc.property(lives, (events) => {
    expect(events.reduce(throughStore, null)).toEqual(instanceFrom(...events));
  });
  fc.assert(property, RUNS);
});

/** Unlike an actor, it goes on sending events after a final state. Nothing is stored of an absent instance. */
function stepsOf(machine, events) {
  const [absent] = initialTransition(machine);
  let last = absent;
  return events.map((event) => {
    const step = { last, event, next: transition(machine, last, event)[0] };
    last = step.next.value === "absent" ? absent : step.next;
    return step;
  });
}

function withState(name, state) {
  const { config, implementations } = instanceMachine;
  return createMachine({ ...config, states: { ...config.states, [name]: state } }, implementations);
}
