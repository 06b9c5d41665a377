// Pure functions: nothing here makes a connection or a lookup.
import { expect, test } from "vitest";
import { canonicalHost, parseAllowance, parsePublication, spell } from "../../src/policy/destination.js";

const LONGEST = `${`${"a".repeat(63)}.`.repeat(3)}${"a".repeat(61)}`;

test.each([
  ["Listed.Test.", "listed.test"],
  ["bü.test", "xn--b-eha.test"],
  ["0x7f.1", "127.0.0.1"],
  ["[FD00:0::12]", "fd00::12"],
  ["::1", "::1"],
  [`${LONGEST}.`, LONGEST],
])("the host %s is spelt %s", (written, host) => expect(canonicalHost(written)).toBe(host));

test.each([
  ...["", "a..test", ".a", "a.test..", "a@b.test", "a.test/", "a%2eb", "[a.test]", "1.2.3.4.5"],
  ...["a[::1]", "[::1]a", "::1]/[::1", "::1]:80/a", "a]@[::1", ":::"],
  ...[`${LONGEST}a`, `${"a".repeat(64)}.test`, `a${"\u034f".repeat(254)}`],
])("%j is no host", (written) => expect(canonicalHost(written)).toBeNull());

test.each([
  ["*", { kind: "any", port: null }],
  ["*:65535", { kind: "any", port: 65535 }],
  ["A.test:1", { kind: "name", name: "a.test", port: 1 }],
  ["1.a1", { kind: "name", name: "1.a1", port: null }],
  ["*.a.test", { kind: "beneath", name: "a.test", port: null }],
  ["10.0.0.1", { kind: "addresses", address: "10.0.0.1", bits: 32, port: null }],
  ["10.0.0.0/32:80", { kind: "addresses", address: "10.0.0.0", bits: 32, port: 80 }],
  ["10.0.0.0/8", { kind: "addresses", address: "10.0.0.0", bits: 8, port: null }],
  ["[::1]:80", { kind: "addresses", address: "::1", bits: 128, port: 80 }],
])("the entry %s", (written, allowance) => expect(parseAllowance(written)).toEqual(allowance));

test.each([
  ...[
    "https://a.test",
    "a.test/x",
    "a.test:0",
    "a.test:080",
    "a.test:65536",
    "a.*.test",
    "*a.test",
    "*.",
    "*/8",
  ],
  ...["443", "0x7f.1", "10.0.0.0/33", "[::1]/129", "a.test/8", "*.10.0.0.1", "*.[::1]", "*.[1]", "::1"],
])("%s is no entry", (written) => expect(parseAllowance(written)).toBeNull());

test.each([
  ["80", { hostPort: 80, port: 80 }],
  ["8080:80", { hostPort: 8080, port: 80 }],
  ...["0", "65536", "1:2:3", ":80", "80:", "a", "1e3"].map((written) => [written, null]),
])("the port to publish %s", (written, ports) => expect(parsePublication(written)).toEqual(ports));

test("only an IPv6 address is spelt with brackets", () => {
  expect(["a.test", "::1"].map((host) => spell({ host, port: 80 }))).toEqual(["a.test:80", "[::1]:80"]);
});
