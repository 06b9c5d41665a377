import { createHash } from "node:crypto";
import fc from "fast-check";
import { parse } from "smol-toml";
import { describe, expect, test } from "vitest";
import { SallyportError } from "../../src/errors.js";
import { BUILT_IN_POLICY } from "../../src/policy/built-in.js";
import { checkpointsOf } from "../../src/policy/checkpoints.js";
import { decode } from "../../src/policy/decode.js";
import { parsePolicyObject, parsePolicyText } from "../../src/policy/parse.js";
import { POLICY_TEMPLATE } from "../../src/policy/template.js";

const FULL = `default = "deny"
[sandbox]
backend = "landlock"
write = ["out"]
read = ["~/données"]
hide = [".env*", "keys/*.pem"]
env = ["CI"]
network = ["*.example.org:443"]
unprotect = ["git-config"]
[limits]
timeout = "10m"
[entry]
occupied = true
[host]
unconfined = true
[[rule]]
id = "git-read"
decision = "allow"
command = ["git", ["status", "diff"]]
reason = """reads
  only"""
[[rule]]
decision = "deny"
command = ["rm"]
target = "host"
`;
const FULL_JSON = JSON.stringify(parse(FULL), null, 2);

function complaint(load) {
  try {
    load();
  } catch (error) {
    expect(error).toBeInstanceOf(SallyportError);
    expect(error.code).toBe("invalid-policy");
    return error.message;
  }
  throw new Error("The policy was accepted.");
}

describe("a valid policy", () => {
  test("is normalised and frozen", () => {
    const policy = parsePolicyText(FULL, "p.toml");
    expect(policy).toEqual({
      digest: expect.stringMatching(/^[0-9a-f]{64}$/),
      default: "deny",
      sandbox: {
        backend: "landlock",
        write: ["out"],
        read: ["~/données"],
        hide: [".env*", "keys/*.pem"],
        env: ["CI"],
        network: ["*.example.org:443"],
        publish: [],
        caches: true,
        unprotect: ["git-config"],
      },
      limits: { timeoutMs: 600_000 },
      entry: { occupied: true, idleTimeoutMs: 900_000 },
      broker: null,
      host: { unconfined: true },
      rules: [
        {
          id: "git-read",
          decision: "allow",
          command: [["git"], ["status", "diff"]],
          targets: ["sandbox"],
          reason: "reads only",
        },
        { id: "#2", decision: "deny", command: [["rm"]], targets: ["sandbox", "host"] },
      ],
    });
    expect(() => policy.rules[0].command[1].push("push")).toThrow(TypeError);
  });

  test("that is empty asks, and its digest is that of its canonical JSON", () => {
    const canonical =
      '{"broker":null,"default":"ask","entry":{"idleTimeoutMs":900000,"occupied":false},"host":{"unconfined":false},"limits":{"timeoutMs":null},"rules":[],' +
      '"sandbox":{"backend":"auto","caches":true,"env":[],"hide":[],"network":[],"publish":[],"read":[],"unprotect":[],"write":["."]}}';
    const digest = createHash("sha256").update(canonical).digest("hex");
    expect(parsePolicyText("", "p.toml")).toEqual({ digest, ...JSON.parse(canonical) });
  });

  test("is the same as TOML, as JSON under any name, and as an object", () => {
    const policy = parsePolicyText(FULL, "p.toml");
    expect(parsePolicyText(FULL_JSON, "p.json")).toEqual(policy);
    expect(parsePolicyText(FULL_JSON, "policy")).toEqual(policy);
    expect(parsePolicyObject(JSON.parse(FULL_JSON))).toEqual(policy);
  });

  test.each([
    [undefined, [true, 604_800_000, 5 * 2 ** 30, 2 ** 30]],
    [{}, [true, 604_800_000, 5 * 2 ** 30, 2 ** 30]],
    [
      { enabled: false, max_age: "1h", max_size: "2GiB", max_file_size: "3MiB" },
      [false, 3_600_000, 2 ** 31, 3 * 2 ** 20],
    ],
  ])("bounds its checkpoints, given %j", (checkpoints, [enabled, maxAgeMs, maxBytes, maxFileBytes]) => {
    expect(checkpointsOf(parsePolicyObject({ checkpoints }))).toEqual({
      enabled,
      maxAgeMs,
      maxBytes,
      maxFileBytes,
    });
  });

  test("keeps the variables that it sets", () => {
    expect(parsePolicyObject({ sandbox: { set_env: { A: "b" } } }).sandbox.setEnv).toEqual({ A: "b" });
  });

  test("shares nothing with the caller's object", () => {
    const input = { default: undefined, sandbox: { write: ["a"] } };
    const policy = parsePolicyObject(input);
    input.sandbox.write.push("/");
    expect(policy.sandbox.write).toEqual(["a"]);
  });

  test("may hold 10,000 rules", () => {
    const rules = Array.from(
      { length: 10_000 },
      (_, n) => `[[rule]]\ndecision = "allow"\ncommand = ["t${n}"]\n`,
    );
    expect(parsePolicyText(rules.join(""), "p.toml").rules).toHaveLength(10_000);
  });

  test("is what the built-in policy and the template are", () => {
    expect(parsePolicyObject({ default: "allow", entry: { occupied: true } })).toEqual(BUILT_IN_POLICY);
    expect(parsePolicyText(POLICY_TEMPLATE, "p.toml")).toMatchObject({
      default: "allow",
      entry: { occupied: true, idleTimeoutMs: 900_000 },
    });
  });
});

describe.each([
  ["p.toml", FULL],
  ["p.json", FULL_JSON],
])("%s as people save it", (name, text) => {
  test.each([
    ["with a BOM", Buffer.from(`\ufeff${text}`)],
    ["with CRLF", Buffer.from(text.replaceAll("\n", "\r\n"))],
    ["with CR", Buffer.from(text.replaceAll("\n", "\r"))],
    ["as UTF-16LE", Buffer.from(`\ufeff${text}`, "utf16le")],
    ["as UTF-16BE", Buffer.from(`\ufeff${text}`, "utf16le").swap16()],
    ["as UTF-16LE without a BOM", Buffer.from(text, "utf16le")],
    ["as UTF-16BE without a BOM", Buffer.from(text, "utf16le").swap16()],
  ])("%s", (_how, bytes) => {
    expect(parsePolicyText(decode(bytes, name), name)).toEqual(parsePolicyText(FULL, "p.toml"));
  });
});

describe("an invalid policy", () => {
  const RULE = '[[rule]]\ndecision = "deny"\n';

  test.each([
    [
      '\ndefualt = "ask"',
      'p.toml:2: defualt: unknown key; expected one of extends, default, sandbox, limits, entry, host, broker, container, checkpoints, shell, rule, file_rule, credential, $schema (did you mean "default"?)',
    ],
    [
      'default = "Allow"',
      'p.toml:1: default: expected one of "allow", "ask", "deny", got "Allow" (did you mean "allow"?)',
    ],
    ['[entry]\n\noccupied = "yes"', 'p.toml:3: entry.occupied: expected true or false, got "yes"'],
    ["\nentry.colour = 1", "p.toml:2: entry.colour: unknown key; expected one of occupied, idle_timeout"],
    ["sandbox = 2024-01-01", "p.toml:1: sandbox: expected a table, got a date"],
    ['[sandbox]\nread = [\n"a",\n7,\n]', "p.toml:4: sandbox.read[1]: expected a path, got 7"],
    ['[sandbox]\nhide = ".env"', 'p.toml:2: sandbox.hide: expected a list of paths, got ".env"'],
    ['[rule]\ndecision = "deny"', "p.toml:1: rule: expected a list of rules ([[rule]] in TOML), got a table"],
    [
      `${RULE}command = ["a"]\n${RULE}`,
      'p.toml:4: rule[1].command: expected a list of words such as ["git", "status"], got nothing',
    ],
    [
      `${RULE}command = "git push"`,
      'p.toml:3: rule[0].command: expected a list of words such as ["git", "status"], got "git push"',
    ],
    [
      `${RULE}command = ["git push"]`,
      `p.toml:3: rule[0].command[0]: expected one program's name or path, with no arguments, wildcard or ~, got "git push"`,
    ],
    [
      `${RULE}command = []`,
      "p.toml:3: rule[0].command: expected at least a program's name, got an empty list",
    ],
    [
      `${RULE}command = ["a", []]`,
      "p.toml:3: rule[0].command[1]: expected at least one alternative, got an empty list",
    ],
    [
      `${RULE}command = [1]`,
      "p.toml:3: rule[0].command[0]: expected a word or a list of alternative words, got 1",
    ],
    [
      `${RULE}command = ["a"]\nid = "x"\n${RULE}command = ["b"]\nid = "x"`,
      'p.toml:8: rule[1].id: expected an id that no other rule has, got "x" again',
    ],
    [
      "limits = { timeout = 1 }\ndefault = 2",
      /^p.toml:1: limits.timeout: expected a duration .* got 1\np.toml:2: default: .* got 2$/,
    ],
    [
      'default = "ask"\ndefault = "allow"',
      /^p.toml:2: not valid TOML: .*redefine.*, in "default = \\"allow\\""$/,
    ],
    ["default = allow", /^p.toml:1: not valid TOML: .*, in "default = allow"$/],
    ['[__proto__]\ndefault = "allow"', /^p.toml:1: __proto__: unknown key/],
    [`a = ${"[".repeat(100_000)}`, /^p.toml:1: not valid TOML: .*nest/],
    ['sandbox = { read = [\n1], "write" = [\n2] }', /^p.toml:2: sandbox.read.*\np.toml:3: sandbox.write/],
    ['\n[sandbox."a b"]', /^p.toml:2: sandbox."a b": unknown key/],
    ["\nbroker.uid = 1", /^p.toml:2: broker.socket: /],
  ])("in TOML, case %#", (text, message) => {
    const actual = complaint(() => parsePolicyText(text, "p.toml"));
    expect(actual).toEqual(typeof message === "string" ? message : expect.stringMatching(message));
  });

  test.each([
    [
      '{\n"default": "deny",\n"d\\u0065fault": "allow"}',
      "p.json:3: default: duplicate key; it is already set on line 2",
    ],
    ['{"sandbox": {\n"read": [\n"a",\nnull]}}', "p.json:4: sandbox.read[1]: expected a path, got null"],
    [
      '{"rule": [\n{"command": ["a"]}]}',
      'p.json:2: rule[0].decision: expected one of "allow", "ask", "deny", got nothing',
    ],
    [
      '{"entry": {"__proto__": {}}}',
      "p.json:1: entry.__proto__: unknown key; expected one of occupied, idle_timeout",
    ],
    ['{"default": "ask",\n}', 'p.json:2: not valid JSON: property name expected, at "}"'],
    ["{\n// note\n}", 'p.json:2: not valid JSON: invalid comment token, at "// note"'],
    ["", "p.json:1: not valid JSON: value expected, at the end of the file"],
    [`${"[".repeat(17)}${"]".repeat(17)}`, "p.json:1: expected a table, got a list of 1"],
    ["[]", "p.json:1: expected a table, got an empty list"],
    ["[".repeat(100_000), "p.json:1: nested more than 16 deep"],
  ])("in JSON, case %#", (text, message) => {
    expect(complaint(() => parsePolicyText(text, "p.json"))).toBe(message);
  });

  test.each([
    ["write", "", '"." is the workspace'],
    ["write", "a\0b", "without NUL"],
    ["write", "a\ud800", "surrogate"],
    ["write", "a".repeat(4097), "at most 4096 characters"],
    ["read", "~root/x", '"~user" is not supported'],
    ["hide", "$HOME/.ssh", "without variables"],
    ["write", "out/*", "a glob would match nothing"],
    ["read", "*.csv", "a glob would match nothing"],
    ...["a**/.env", "a/**b", "*/../.env", "id_?sa", "*.{pem,key}", "[ab].pem", "!keep"].map((path) => [
      "hide",
      path,
      "a glob would match nothing",
    ]),
    ["env", "CI=1", "no value or wildcard"],
    ["env", "AWS_*", "no value or wildcard"],
    ["network", "", "a destination"],
    ["unprotect", "git-hook", 'did you mean "git-hooks"'],
  ])("in sandbox.%s, case %#", (key, value, cause) => {
    const message = complaint(() => parsePolicyObject({ sandbox: { [key]: [value] } }));
    expect(message).toContain(`policy object: sandbox.${key}[0]: expected `);
    expect(message).toContain(cause);
  });

  test.each([null, 1, [], new Map(), new URL("file:///p.toml"), Promise.resolve({})].map((value) => [value]))(
    "that is no table: %o",
    (input) => {
      expect(complaint(() => parsePolicyObject(input))).toMatch(/^policy object: expected a table, got /);
    },
  );

  test("with a key of a hundred thousand parts", () => {
    const text = `${"a.".repeat(100_000)}a = 1`;
    expect(complaint(() => parsePolicyText(text, "p.toml"))).toMatch(/^p.toml:1: a: unknown key/);
  });

  test("with too many rules", () => {
    expect(complaint(() => parsePolicyObject({ rule: Array(20_001).fill({}) }))).toBe(
      "policy object: rule: expected at most 20000 entries, got a list of 20001",
    );
  });

  test("with problems by the hundred thousand lists ten", () => {
    const keys = Array.from({ length: 200_000 }, (_, n) => `"k${n}":1`).join(",");
    const lines = complaint(() => parsePolicyText(`{"rule":[{${keys}}]}`, "p.json")).split("\n");
    expect(lines).toHaveLength(11);
  });

  test("with as many problems spread over its lists lists ten", () => {
    const rule = Array(20_000).fill({ decision: "deny", command: Array(64).fill(Array(1024).fill(0)) });
    const lines = complaint(() => parsePolicyObject({ rule })).split("\n");
    expect(lines.slice(9)).toEqual([
      "policy object: rule[0].command[0][9]: expected a word, got 0",
      "and more",
    ]);
  });

  test("in a legacy code page", () => {
    expect(complaint(() => decode(Buffer.from(FULL, "latin1"), "p.toml"))).toBe(
      "p.toml:5: not valid UTF-8; save the file as UTF-8",
    );
  });

  test("cannot drive the terminal through its error", () => {
    const message = complaint(() => parsePolicyObject({ entry: { "\u001b[2J\u009b\u202e": 1 } }));
    expect(message).toMatch(/^[ -~]+$/);
  });

  test.each([
    ["p.toml", FULL],
    ["p.json", FULL_JSON],
  ])("made by damaging %s always names its line", (name, text) => {
    const splice = fc.tuple(
      fc.nat(text.length),
      fc.nat(12),
      fc.string({ unit: fc.constantFrom(..."[]{}\"',.=:#\\\n\t\v\0\u00a0 a1") }),
    );
    const property = fc.property(splice, ([at, length, inserted]) => {
      try {
        parsePolicyText(text.slice(0, at) + inserted + text.slice(at + length), name);
      } catch (error) {
        expect(error).toMatchObject({
          code: "invalid-policy",
          message: expect.stringMatching(/^p\.\w+:\d+: /),
        });
      }
    });
    fc.assert(property, { seed: 1, numRuns: 1500 });
  });
});
