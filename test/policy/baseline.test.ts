import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { credentialsGiven } from "../../src/machine/credentials.js";
import { attach } from "../../src/policy/baseline/attach.js";
import { TABLE_KEYS, TOP_KEYS } from "../../src/policy/baseline/keys.js";
import { layersOf } from "../../src/policy/baseline/layers.js";
import { evaluate } from "../../src/policy/evaluate.js";
import { evaluateFile } from "../../src/policy/files.js";
import { allowing, scopesAskedBy } from "../../src/policy/grant-scope.js";
import { parsePolicyObject, parsePolicyText, parsePolicyWithLines } from "../../src/policy/parse.js";
import { STRICTNESS } from "../../src/policy/shell/judge.js";
import { suggestRules } from "../../src/policy/suggest.js";
import { allow, ask, deny, subjectFor } from "./subject.js";

const reading = (text) => () => ({ path: "/org.toml", text });
const under = (baseline, own) =>
  parsePolicyObject({ extends: "/org.toml", ...own }, reading(JSON.stringify(baseline)));
const decide = (policy, request, rest) => evaluate(policy, subjectFor(request, rest)).decision;
const onFile = (operation, name) => {
  const path = `/work/${name}`;
  return {
    operation,
    path,
    realPath: path,
    makesFolder: false,
    workspace: "/work",
    base: "/work",
    owner: null,
  };
};
const nested = (key, value) =>
  value === undefined ? {} : key.split(".").reduceRight((inner, name) => ({ [name]: inner }), value);

const TOKEN = { env: "A_TOKEN", hosts: ["*.a.example"], file: "/token" };
/** Each key, with cases of the baseline's value, values that are as tight, and values that are looser. */
const KEYS = {
  default: [
    ["deny", ["deny"], ["ask", "allow"]],
    [undefined, ["ask", "deny"], ["allow"]],
  ],
  broker: [
    [{ socket: "/a", uid: 7 }, [{ socket: "/a", uid: 7 }], [{ socket: "/a", uid: 0 }]],
    [undefined, [], [{ socket: "/a", uid: 7 }]],
  ],
  container: [
    [{ image: "a" }, [{ image: "a" }], [{ image: "b" }, { image: "a", engine: "docker" }]],
    [undefined, [], [{ image: "a" }]],
  ],
  credential: [
    [
      [TOKEN],
      [[], [{ ...TOKEN, hosts: ["b.a.example:443"] }]],
      [[{ ...TOKEN, hosts: ["b.example"] }], [{ ...TOKEN, file: "/other" }], [{ ...TOKEN, env: "B_TOKEN" }]],
    ],
  ],
  rule: [
    [[deny("a b")], [[allow("c", { decision: "ask" })]], [[allow("a b")], [ask("a b c")], [allow("c")]]],
  ],
  file_rule: [[[], [[{ decision: "deny" }]], [[{ decision: "allow", paths: ["src"] }]]]],
  "sandbox.backend": [
    [undefined, ["auto", "bubblewrap"], ["landlock"]],
    ["bubblewrap", ["bubblewrap"], ["auto"]],
  ],
  "sandbox.write": [
    [undefined, [[], ["src", "./a/../b/"]], [[".."], ["a/../.."], ["/tmp"], ["~"]]],
    [
      ["/a/b", "~/c", "../d"],
      [["/a/b/c", "~/c/", "../d/e"]],
      [["/a/bc"], ["/a/b/.."], ["/c"], ["."], ["../../d"]],
    ],
    [[".."], [["../a"]], [["../.."]]],
  ],
  "sandbox.read": [[["/a"], [["/a/b", "src"]], [["/"], ["../a"], ["~/a"]]]],
  "sandbox.hide": [[["a"], [[], ["b"]], []]],
  "sandbox.env": [[["A", "B"], [["A"]], [["C"]]]],
  "sandbox.set_env": [[{ A: "1" }, [{ A: "1" }], [{ A: "2" }, { B: "1" }, { toString: "1" }]]],
  "sandbox.network": [
    [["*.a.example:443"], [["B.a.example:443"]], [["a.example:443"], ["b.a.example"], ["*"]]],
    [
      ["*", "10.0.0.0/8"],
      [["a.example", "10.1.0.0/16:80"]],
      [["localhost:80"], ["192.168.0.1"], ["10.0.0.0/7"]],
    ],
  ],
  "sandbox.deny_hosts": [[["a.example"], [[]], []]],
  "sandbox.read_only_hosts": [[["a.example"], [[]], []]],
  "sandbox.unlisted_hosts": [
    [undefined, ["deny"], ["ask"]],
    ["ask", ["ask", "deny"], []],
  ],
  "sandbox.publish": [[[80], [["80"]], [[81], ["81:80"]]]],
  "sandbox.caches": [[false, [false], [true]]],
  "sandbox.unprotect": [[["dotenv"], [[]], [["sockets"]]]],
  "limits.timeout": [
    ["1m", ["60s"], ["61s"]],
    [undefined, ["9h"], []],
  ],
  "limits.job_timeout": [
    [undefined, ["24h"], ["25h", "none"]],
    ["none", ["none", "99h"], []],
  ],
  "limits.memory": [["1GiB", ["1GB"], ["2GB"]]],
  "limits.processes": [[9, [9], [10]]],
  "limits.cpu_time": [["1s", ["1s"], ["2s"]]],
  "limits.file_size": [["1MB", ["1kB"], ["1MiB"]]],
  "limits.open_files": [[9, [8], [10]]],
  "limits.oom_score": [
    [undefined, [1000], [999]],
    [5, [6], [0]],
  ],
  "limits.tmpfs_size": [
    ["1GB", ["1MB"], ["none"]],
    [undefined, [], ["1GB"]],
  ],
  "limits.scratch_size": [[undefined, ["10GiB"], ["11GiB", "none"]]],
  "limits.disk_reserve": [
    [undefined, ["2GiB"], ["1GB", "none"]],
    ["none", ["1MB"], []],
  ],
  "limits.process_reserve": [[undefined, [1024], [0, 100]]],
  "entry.occupied": [[undefined, [false], [true]]],
  "entry.idle_timeout": [[undefined, ["15m"], ["16m"]]],
  "host.unconfined": [[undefined, [false], [true]]],
  "checkpoints.enabled": [[undefined, [true], [false]]],
  "checkpoints.max_age": [[undefined, ["168h"], ["167h"]]],
  "checkpoints.max_size": [[undefined, ["5GiB"], ["5GB"]]],
  "checkpoints.max_file_size": [[undefined, ["1GiB"], ["1GB"]]],
  "shell.allow": [[["redirects"], [[]], [["variables"]]]],
};

describe("settings", () => {
  test("every key of the schema has a way to tighten, and a case here", () => {
    const { properties } = JSON.parse(
      readFileSync(new URL("../../policy.schema.json", import.meta.url), "utf8"),
    );
    const keys = Object.entries(properties).flatMap(([name, { properties: inner }]) =>
      name in TOP_KEYS
        ? name
        : Object.keys(inner).map((key) => (key in TABLE_KEYS[name] ? `${name}.${key}` : key)),
    );
    expect(keys.sort()).toEqual([...Object.keys(KEYS), "extends", "$schema"].sort());
  });

  test.each(Object.entries(KEYS))("%s can only be tightened", (key, cases) => {
    for (const [base, tight, loose] of cases) {
      const load = (value) => () => under(nested(key, base), nested(key, value));
      for (const value of tight) expect(load(value), JSON.stringify(value)).not.toThrow();
      for (const value of loose)
        expect(load(value), JSON.stringify(value)).toThrow(
          new RegExp(`: ${key}.* would loosen the baseline`),
        );
    }
  });

  test.each(["every-key", "id-maps", "limits", "network", "shell", "checkpoints", "files"])(
    "all that %s.toml sets is inherited",
    (name) => {
      const text = readFileSync(new URL(`../frozen/policies/${name}.toml`, import.meta.url), "utf8");
      const settings = ({ digest, rules, fileRules, baseline, ...rest }) => rest;
      const extended = parsePolicyText('extends = "org.toml"', "p.toml", reading(text));
      expect(settings(extended)).toEqual(settings(parsePolicyText(text, "org.toml")));
    },
  );

  test("restrictions add up, and a narrower list replaces a wider", () => {
    const { sandbox } = under(
      { default: "allow", sandbox: { hide: ["a"], read: ["gen", "/data"], env: ["A"], set_env: { B: "1" } } },
      { sandbox: { hide: ["b"], read: [], env: [], set_env: { CI: "1" } } },
    );
    expect(sandbox).toMatchObject({ hide: ["b", "a"], read: ["gen"], env: [], setEnv: { B: "1", CI: "1" } });
  });

  test("nothing that the baseline keeps read-only can be written, nor a hook set", () => {
    const baseline = { default: "allow", sandbox: { read: ["gen"] } };
    for (const sandbox of [
      { write: ["gen"] },
      { write: ["gen/a"] },
      { set_env: { LD_PRELOAD: "a" } },
      { set_env: { PATH: "." } },
    ])
      expect(() => under(baseline, { sandbox })).toThrow("would loosen");
  });

  test("an error has the file, the line, the key and the baseline's value", () => {
    const load = (own, baseline) => () =>
      parsePolicyText(`extends = "org.toml"\n${own}`, "p.toml", reading(baseline));
    expect(load('[limits]\ntimeout = "1h"', 'limits.timeout = "5m"')).toThrow(
      'p.toml:3: limits.timeout: "1h" would loosen the baseline, which has "5m"; expected no more',
    );
    expect(load("", "\nrules = 1")).toThrow("/org.toml:2: rules: unknown key");
    expect(load("", 'extends = "p.toml"')).toThrow("/org.toml:1: extends: a baseline cannot extend");
    expect(() => parsePolicyText('extends = "org.toml"', "p.toml")).toThrow("p.toml:1: extends:");
  });

  test("the digest covers the baseline's text", () => {
    const digest = (text) => parsePolicyText('extends = "org.toml"', "p.toml", reading(text)).digest;
    expect(digest("# one")).not.toBe(digest("# two"));
  });
});

describe("rules", () => {
  const list = { default: "deny", rule: [allow("git"), allow("make"), deny("git push", { id: "no-push" })] };
  const decisions = (policy) =>
    ["git status", "git push", "git log", "make", "go"].map((text) => decide(policy, text));

  test("with no default of its own, a policy adds to the baseline's rules", () => {
    expect(decisions(under(list, { rule: [ask("git log")] }))).toEqual([
      "allow",
      "deny",
      "ask",
      "allow",
      "deny",
    ]);
  });

  test("with one, it allows only what both allow", () => {
    const policy = under(list, { default: "deny", rule: [allow("git")] });
    expect(decisions(policy)).toEqual(["allow", "deny", "allow", "deny", "deny"]);
  });

  test("an allow for some owners, arguments or the sandbox is not widened", () => {
    const narrow = { owners: ["ci-*"], args: ["build/**"] };
    const baseline = { rule: [allow("rm", narrow)] };
    expect(() => under(baseline, { rule: [allow("rm", narrow)] })).not.toThrow();
    for (const wider of [{ owners: undefined }, { args: ["**"] }, { target: "host" }])
      expect(() => under(baseline, { rule: [allow("rm", { ...narrow, ...wider })] })).toThrow("would loosen");
  });

  test("ids never collide, and each rule has the line in its own file", () => {
    expect(() => under(list, { rule: [deny("go", { id: "no-push" })] })).toThrow("cannot be replaced");
    const rules = '[[rule]]\ndecision = "deny"\ncommand = ["a"]\n[[file_rule]]\ndecision = "deny"';
    const { policy, ruleLines } = parsePolicyWithLines(`extends = "a"\n${rules}`, "p.toml", reading(rules));
    const ids = [...policy.rules, ...policy.fileRules].map(({ id }) => id);
    expect(ids).toEqual(["#1", "#baseline-1", "#file-1", "#baseline-file-1"]);
    expect(ruleLines).toEqual([2, 1, 5, 4]);
  });

  test("a baseline's rule may be repeated word for word, and then binds both", () => {
    const { rule } = list;
    const text = (policy) => JSON.stringify(policy, null, 1);
    const own = { extends: "a", default: "deny", rule: [rule[2], allow("git")] };
    const baseline = { default: "allow", rule: [rule[2], deny("git log")] };
    const { policy, ruleLines } = parsePolicyWithLines(text(own), "p.json", reading(text(baseline)));
    expect(policy.rules.map(({ id }) => id)).toEqual(["no-push", "#2", "#baseline-2"]);
    expect(ruleLines).toEqual([5, 13, 12]);
    expect(decisions(policy)).toEqual(["allow", "deny", "deny", "deny", "deny"]);
    expect(evaluate(layersOf(policy, policy.baseline)[0], subjectFor("git push")).decision).toBe("deny");
  });

  test("an ask may be wider than what an allow-list allows", () => {
    const baseline = { default: "deny", rule: [allow("git status"), allow("cat")] };
    const policy = under(baseline, { rule: [ask("git")], file_rule: [{ decision: "ask", paths: ["src"] }] });
    expect(decisions(policy)).toEqual(["ask", "deny", "deny", "deny", "deny"]);
    const onSource = (operation) => evaluateFile(policy, onFile(operation, "src/a")).decision;
    expect(["read", "write"].map(onSource)).toEqual(["ask", "deny"]);
  });

  test("the baseline judges a variable that the policy sets as one that the request sets", () => {
    const baseline = { default: "allow", rule: [deny("git push")], sandbox: { set_env: { B: "1" } } };
    const policy = under(baseline, { sandbox: { set_env: { A: "git push", N: "a[$(git push)]" } } });
    const texts = ['eval "$A"', "echo $((N))", 'eval "$B"', 'echo "$A"'];
    expect(texts.map((text) => decide(policy, text, { hasInput: false }))).toEqual([
      "ask",
      "ask",
      "allow",
      "allow",
    ]);
  });

  test("a standing grant answers the asks of both", () => {
    const policy = under({}, { rule: [ask("make")], file_rule: [{ decision: "ask", operations: ["read"] }] });
    const scopes = scopesAskedBy(policy, evaluate(policy, subjectFor("make")));
    expect(decide(allowing(policy, scopes), "make")).toBe("allow");
    const read = onFile("read", "a");
    const forFile = scopesAskedBy(policy, evaluateFile(policy, read), "read");
    expect(evaluateFile(allowing(policy, forFile), read).decision).toBe("allow");
  });

  test("no rule is suggested that the baseline would overrule", () => {
    const suggested = (baseline) =>
      suggestRules(evaluate(under(baseline, { default: "ask" }), subjectFor("make")), "sandbox");
    expect(suggested({ default: "allow" })).toContain("make");
    expect(suggested({ default: "ask" })).toBeNull();
  });

  test("the policy's own ask wins no credential that the baseline would withhold", () => {
    const baseline = {
      default: "allow",
      sandbox: { network: ["*"] },
      rule: [allow("git push", { id: "push" })],
      credential: [{ ...TOKEN, rules: ["push"] }],
    };
    const policy = under(baseline, { default: "ask", credential: baseline.credential });
    const given = (text) =>
      credentialsGiven({ policy, request: { target: "sandbox" } }, evaluate(policy, subjectFor(text))).length;
    expect([given("git push"), given("git push; make")]).toEqual([1, 0]);
    expect(() => under(baseline, { credential: [TOKEN] })).toThrow("would loosen");
  });
});

describe("for generated policies and requests", () => {
  const pick = fc.constantFrom;
  const decision = pick("allow", "ask", "deny");
  const some = (...items) => fc.subarray(items);
  const commands = ["git", "git push", "git status", "make", "cat", "tee", "rm", "./tool", "eslint"];
  const conditions = pick(
    {},
    {},
    {},
    { with_flags: ["-f"] },
    { args: ["src/**"] },
    { owners: ["ci"] },
    { target: "host" },
  );
  const rule = fc
    .tuple(decision, pick(...commands), conditions)
    .map(([decision, words, more]) => ({ decision, command: words.split(" "), ...more }));
  const fileRule = fc.record({
    decision,
    paths: pick(["src"], ["**/*.pem"], ["."]),
    operations: pick(["read"], ["write", "remove"]),
  });
  const policies = fc.record(
    {
      default: decision,
      rule: fc.array(rule, { maxLength: 4 }),
      file_rule: fc.array(fileRule, { maxLength: 2 }),
      sandbox: fc.record({ env: some("A") }),
      shell: fc.record({ allow: some("redirects", "variables", "project-programs") }),
    },
    { requiredKeys: [], noNullPrototype: true },
  );
  const simple = fc
    .tuple(pick("", "", "A=1 ", "env "), pick(...commands, "$X"), pick("", " -f", " src/a", " $Y", " > out"))
    .map((parts) => parts.join(""));
  const request = fc.record({
    text: fc.array(simple, { minLength: 1, maxLength: 2 }).map((parts) => parts.join(" && ")),
    rest: fc.record({
      owner: pick(null, "ci"),
      target: pick("sandbox", "sandbox", "host"),
      envNames: some("A"),
    }),
    file: fc.tuple(pick("read", "write", "edit", "remove", "list"), pick("src/a", "a.pem", "b")),
  });
  const strictness = (policy, { text, rest, file }) =>
    [decide(policy, text, rest), evaluateFile(policy, onFile(...file)).decision].map(
      (each) => STRICTNESS[each],
    );
  const check = (predicate) =>
    fc.assert(fc.property(policies, policies, fc.array(request, { minLength: 4, maxLength: 4 }), predicate), {
      seed: 20270101,
      numRuns: 500,
    });
  /** Past the checks of loading, so that the evaluator alone must hold the line. */
  const unchecked = (baseline, own) =>
    attach(parsePolicyObject(own), parsePolicyObject(baseline), {
      path: "/a",
      text: "",
      lendsRules: !own.default,
    });

  test("no decision is looser than the baseline's, whatever the policy says", () => {
    let overruled = 0;
    check((baseline, own, requests) => {
      for (const each of requests) {
        const [both, theirs, ours] = [
          unchecked(baseline, own),
          parsePolicyObject(baseline),
          parsePolicyObject(own),
        ].map((policy) => strictness(policy, each));
        for (const at of [0, 1]) {
          expect(both[at]).toBeGreaterThanOrEqual(theirs[at]);
          if (own.default) expect(both[at]).toBe(Math.max(theirs[at], ours[at]));
          if (ours[at] < theirs[at]) overruled++;
        }
      }
    });
    expect(overruled).toBeGreaterThan(300);
  });

  test("a policy that only extends decides as its baseline", () => {
    check((baseline, _own, requests) => {
      for (const each of requests)
        expect(strictness(under(baseline, {}), each)).toEqual(strictness(parsePolicyObject(baseline), each));
    });
  });

  test("no standing grant lifts a baseline's deny", () => {
    const scopes = [
      ...commands.map((words) => ({ kind: "program", program: words.split(" ")[0] })),
      ...["read", "write", "edit", "remove", "list"].map((operation) => ({ kind: "file", operation })),
    ];
    let denied = 0;
    check((baseline, own, requests) => {
      for (const each of requests) {
        const granted = strictness(allowing(unchecked(baseline, own), scopes), each);
        for (const [at, theirs] of strictness(parsePolicyObject(baseline), each).entries()) {
          if (theirs !== STRICTNESS.deny) continue;
          denied++;
          expect(granted[at]).toBe(theirs);
        }
      }
    });
    expect(denied).toBeGreaterThan(300);
  });
});
