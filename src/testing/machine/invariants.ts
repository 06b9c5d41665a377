// Each gives a fast-check property of the real machine, or of a variant that ought to break it.
import assert from "node:assert/strict";
import fc, { type IAsyncProperty } from "fast-check";
import type { AnyStateMachine } from "xstate";
import { requestMachine } from "../../machine/chart.js";
import type { Mode } from "../../machine/classify.js";
import type { Observation, OwnerSnapshot } from "../../machine/inputs.js";
import type { Plan } from "../../machine/plan.js";
import { MAX_JOBS_PER_WORKSPACE } from "../../machine/refusal.js";
import { normalise } from "../../policy/normalise.js";
import type { Target } from "../../policy/types.js";
import { hostScenarios, type Scenario, scenarios } from "./arbitraries.js";
import { contentsOf, withPinnedPolicy } from "./pinned-folder.js";
import { play, type Step, type Trace } from "./play.js";

type Property = IAsyncProperty<[Scenario]>;

export function policyInMemoryIsNeverWritten(machine: AnyStateMachine = requestMachine): Property {
  return fc.asyncProperty(scenarios(), async ({ policy, request, events }) => {
    const original = normalise(policy);
    // A thawed copy, so that it is the machine that is tested and not the freeze.
    const given = structuredClone(original);
    const { steps } = play(machine, { policy: given, request }, events);
    for (const held of [given, ...steps.map(({ context }) => context.policy)]) {
      assert.deepEqual(held, original, "the policy changed in memory");
    }
  });
}

export function policyOnDiskIsNeverWritten(machine: AnyStateMachine = requestMachine): Property {
  return fc.asyncProperty(scenarios(), ({ policy, request, events }) =>
    withPinnedPolicy(policy, (workspace) => {
      const before = contentsOf(workspace);
      play(machine, { policy: normalise(policy), request: { ...request, workspace } }, events);
      assert.deepEqual(contentsOf(workspace), before, "the policy changed on disk");
    }),
  );
}

export function refusalReachesNoBackend(machine: AnyStateMachine = requestMachine): Property {
  return everyTrace(machine, ({ steps, launched }) => {
    if (steps.some(isRefusal)) assert.equal(launched.length, 0, "a refused request was launched");
  });
}

export function launchFollowsCommit(machine: AnyStateMachine = requestMachine): Property {
  return everyTrace(machine, ({ steps }) => {
    const first = steps.find(({ context }) => context.admission !== null);
    if (first !== undefined) assert.equal(first.event.type, "COMMITTED", "admitted without a record");
  });
}

export function modeFollowsFromTargetAndOwner(machine: AnyStateMachine = requestMachine): Property {
  return everyTrace(machine, ({ steps }, { request }) => {
    let expected: Mode | null = null;
    for (const { event, context } of steps) {
      if (event.type === "LOCKED") expected = modeOf(request.target, event.observation.owner);
      assert.equal(context.mode, expected, "the mode depends on something else");
      if (context.plan !== null) assert.equal(context.plan.mode, expected, "the plan has another mode");
    }
  });
}

/** One mode is tried, once, and what launches is all that was asked for. */
export function noFallback(machine: AnyStateMachine = requestMachine): Property {
  return everyTrace(machine, ({ steps, launched }, { policy }) => {
    // After a question to the approver, everything is decided again.
    const since = steps.findLastIndex(({ state }) => state === "awaiting") + 1;
    const attempts = steps.slice(since).filter(({ state }) => state === "qualifying");
    assert.ok(attempts.length <= 1, "a second attempt was made");
    const { sandbox } = normalise(policy);
    for (const plan of launched) {
      const event = attempts[0]?.event;
      assert.ok(event?.type === "LOCKED", "launched without qualifying");
      assert.equal(plan.mode, attempts[0]?.context.mode, "launched in another mode");
      assert.ok(["auto", plan.backend].includes(sandbox.backend), "launched on another backend");
      assert.deepEqual({ found: plan.view }, event.observation.evidence.view, "launched with another view");
    }
  });
}

export function atMostOneLaunch(machine: AnyStateMachine = requestMachine): Property {
  return everyTrace(machine, ({ launched }) => assert.ok(launched.length <= 1, "launched more than once"));
}

/** Written apart from `obstacleToJoining`, which it checks. */
export function sharingNeedsEvidence(machine: AnyStateMachine = requestMachine): Property {
  return everyTrace(machine, ({ steps }, { request }) => {
    for (const { plan, observation, policy } of steps.map(({ context }) => context)) {
      if (plan === null || observation === null) continue;
      const { owner, evidence } = observation;
      if (plan.instance !== null || plan.mode === "occupied-container") {
        const tested = "found" in evidence.isolation ? evidence.isolation.found : null;
        assert.ok(policy.entry.occupied, "shared against the policy");
        assert.ok(tested !== null && tested.testedOn === tested.runningOn, "shared without evidence");
      }
      if (plan.mode !== "occupied-container") continue;
      const { policyDigest, uid, stopping, kept } = owner.instance ?? {};
      assert.deepEqual(
        [policyDigest, uid, stopping, kept?.id, kept?.provenGeneration, owner.generation],
        [policy.digest, request.uid, false, plan.instance?.id ?? "none", plan.generation, plan.generation],
        "joined an instance that does not match",
      );
    }
  });
}

export function jobsAreBounded(machine: AnyStateMachine = requestMachine): Property {
  return everyTrace(machine, ({ steps }, { request }) => {
    for (const { plan, observation } of steps.map(({ context }) => context)) {
      if (plan === null || observation === null) continue;
      assert.equal(plan.background, request.background, "the plan is for another kind of entry");
      assert.ok(!plan.background || observation.runningJobs < MAX_JOBS_PER_WORKSPACE, "one job too many");
    }
  });
}

/** Under a broker everything has its UID. Without one, nothing runs for a mapped owner. */
export function mappedNeverRunsLocally(machine: AnyStateMachine = requestMachine): Property {
  return everyLaunch(machine, scenarios(), (plan, { owner }, { policy }) => {
    if (policy.broker === undefined) assert.ok(!owner.mapped, "a mapped owner ran locally");
    else assert.deepEqual([plan.uid, plan.mapped], [policy.broker.uid, true], "the broker was passed by");
    assert.equal(plan.waived, plan.mode === "host-native" && !plan.mapped, "wrongly marked as waived");
  });
}

export function hostEntryIsQualified(machine: AnyStateMachine = requestMachine): Property {
  return everyLaunch(machine, hostScenarios(), (plan, { owner, evidence }, { policy, request }) => {
    assert.ok(
      "argv" in plan.invocation
        ? plan.invocation.argv[0] !== "rm"
        : !plan.invocation.command.startsWith("rm"),
      "no host rule covers it",
    );
    if (policy.broker === undefined) {
      assert.ok(policy.host?.unconfined && plan.waived, "unconfined without a waiver");
      assert.ok(!owner.mapped, "waived for a mapped owner");
      return;
    }
    assert.ok(![0, request.uid].includes(plan.uid), "it has root's or the gate's UID");
    assert.deepEqual(
      evidence.host,
      { found: { uid: plan.uid, guarded: plan.guarded } },
      "its UID was not measured",
    );
  });
}

function everyLaunch(
  machine: AnyStateMachine,
  drawn: fc.Arbitrary<Scenario>,
  check: (plan: Plan, observation: Observation, scenario: Scenario) => void,
): Property {
  return fc.asyncProperty(drawn, async (scenario) => {
    const { policy, request, events } = scenario;
    const { steps, launched } = play(machine, { policy: normalise(policy), request }, events);
    const locked = steps.findLast(({ event }) => event.type === "LOCKED")?.event;
    for (const plan of launched) {
      assert.ok(locked?.type === "LOCKED", "launched without an observation");
      check(plan, locked.observation, scenario);
    }
  });
}

function everyTrace(machine: AnyStateMachine, check: (trace: Trace, scenario: Scenario) => void): Property {
  return fc.asyncProperty(scenarios(), async (scenario) => {
    const { policy, request, events } = scenario;
    check(play(machine, { policy: normalise(policy), request }, events), scenario);
  });
}

function isRefusal({ state, context }: Step): boolean {
  const { refusal, verdict, approval, observation, admission } = context;
  const isGranted = approval?.state === "granted" && approval.expiresAtMs > (observation?.nowMs ?? 0);
  const isUnanswered = admission !== null && verdict?.decision === "ask" && !isGranted;
  return state === "refused" || refusal !== null || verdict?.decision === "deny" || isUnanswered;
}

/** Written apart from `classify`, which it checks. */
function modeOf(target: Target, { instance }: OwnerSnapshot): Mode {
  const modes = { host: "host-native", sandbox: instance ? "occupied-container" : "fresh-instance" } as const;
  return modes[target];
}
