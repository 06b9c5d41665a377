import fc from "fast-check";
import { expect, test } from "vitest";
import { evaluate, programNames } from "../../src/policy/evaluate.js";
import { parsePolicyObject } from "../../src/policy/parse.js";

const ORDER = ["allow", "ask", "deny"];
const strictest = (decisions) => ORDER.findLast((decision) => decisions.includes(decision));

/** The specification, for commands whose words are all known and spelt in full. */
function model(policy, { commands, target, owner }) {
  const decide = (argv) => {
    const decisions = policy.rule
      .filter((rule) => applies(rule, argv, target, owner))
      .map((rule) => rule.decision);
    return strictest(decisions) ?? (target === "host" ? "deny" : policy.default);
  };
  return strictest(commands.map(decide));
}

function applies(rule, argv, target, owner) {
  const rest = argv.slice(rule.command.length);
  const listed = (word) => rule.args.includes(word);
  const others = rest.filter((word) => !rule.with_flags?.includes(word));
  return (
    (rule.decision === "deny" || rule.target === target) &&
    rule.command.every((words, position) => words.includes(argv[position])) &&
    (rule.owners?.includes(owner) ?? true) &&
    (rule.with_flags?.every((flag) => rest.includes(flag)) ?? true) &&
    !rule.without_flags?.some((flag) => rest.includes(flag)) &&
    (!rule.args ||
      (rule.decision === "allow" ? others.length > 0 && others.every(listed) : rest.some(listed)))
  );
}

const decisions = fc.constantFrom(...ORDER);
const targets = fc.constantFrom("sandbox", "sandbox", "sandbox", "host");
const some = (...items) => fc.subarray(items, { minLength: 1 });
const join = (...lists) => fc.tuple(...lists).map((all) => all.flat());
const rules = fc
  .tuple(
    fc.record({
      decision: decisions,
      target: targets,
      command: join(fc.tuple(some("tool", "other")), fc.array(some("a", "b"), { maxLength: 1 })),
    }),
    fc.subarray(
      [{ with_flags: ["--force"] }, { without_flags: ["--quiet"] }, { args: ["a"] }, { owners: ["ci"] }],
      { maxLength: 2 },
    ),
  )
  .map(([rule, conditions]) => Object.assign({ ...rule }, ...conditions));
const policies = fc.record(
  { default: decisions, rule: fc.array(rules, { maxLength: 6 }) },
  { noNullPrototype: true },
);
// An operand follows each flag, so that no flag could be another's value.
const argvs = join(
  fc.constantFrom(["tool"], ["other"]),
  fc.array(fc.constantFrom("a", "b"), { minLength: 1, maxLength: 2 }),
  fc
    .subarray([
      ["--force", "a"],
      ["--quiet", "b"],
    ])
    .map((pairs) => pairs.flat()),
);
const requests = fc
  .record({
    commands: fc.array(argvs, { minLength: 1, maxLength: 3 }),
    separator: fc.constantFrom(" | ", " && ", "; ", "\n", null),
    target: targets,
    owner: fc.constantFrom("ci", "dev", null),
  })
  .map((request) => (request.separator ? request : { ...request, commands: request.commands.slice(0, 1) }));

function real(policy, { commands, separator, target, owner }) {
  const invocation = separator
    ? { command: commands.map((argv) => argv.join(" ")).join(separator) }
    : { argv: commands[0] };
  const installed = (name) => ({ path: `/usr/bin/${name}`, realPath: `/usr/bin/${name}`, writable: false });
  const programs = new Map(programNames(invocation).map((name) => [name, installed(name)]));
  return evaluate(parsePolicyObject(policy), { invocation, target, owner, envNames: [], programs }).decision;
}

const check = (...parts) => fc.assert(fc.property(...parts), { seed: 3, numRuns: 600 });
const adding = (policy, rule) => ({ ...policy, rule: [...policy.rule, rule] });

test("the evaluator agrees with the model", () => {
  const seen = new Set();
  check(policies, requests, (policy, request) => {
    const decision = real(policy, request);
    if (decision !== policy.default && request.target === "sandbox") seen.add(decision);
    expect(decision).toBe(model(policy, request));
  });
  expect(seen).toEqual(new Set(ORDER));
});

test("deny wins", () => {
  check(policies, requests, fc.nat(), (policy, request, pick) => {
    const command = request.commands[pick % request.commands.length].slice(0, 2);
    expect(real(adding(policy, { decision: "deny", command }), request)).toBe("deny");
  });
});

test("order is irrelevant", () => {
  const shuffled = policies.chain((policy) =>
    fc.tuple(fc.constant(policy), fc.shuffledSubarray(policy.rule, { minLength: policy.rule.length })),
  );
  check(shuffled, requests, ([policy, rule], request) => {
    expect(real({ ...policy, rule }, request)).toBe(real(policy, request));
  });
});

test("adding a deny never admits, even beside unknown words and wrappers", () => {
  const twists = fc.constantFrom(
    (argv) => argv,
    (argv) => [...argv, "$X"],
    (argv) => [argv[0], '"$X"'],
    (argv) => ["env", ...argv],
  );
  check(policies, rules, requests, twists, (policy, rule, plain, twist) => {
    const request = { ...plain, commands: plain.commands.map(twist) };
    const after = real(adding(policy, { ...rule, decision: "deny" }), request);
    expect(strictest([real(policy, request), after])).toBe(after);
  });
});
