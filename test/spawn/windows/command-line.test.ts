import { expect, test } from "vitest";
import { batchLineOf, commandLineOf } from "../../../src/spawn/windows/command-line.js";

test.each([
  ["", '""'],
  ["a\\b\\", "a\\b\\"],
  ["a b\\", '"a b\\\\"'],
  ['a\\"b', '"a\\\\\\"b"'],
  ["a\\ b", '"a\\ b"'],
])("the C runtime is given %j as %s", (word, written) => {
  expect(commandLineOf(["C:\\a b\\c.exe", word])).toBe(`"C:\\a b\\c.exe" ${written}`);
});

test("cmd is given its operators and separators in quotes", () => {
  expect(batchLineOf("cmd.exe", "C:\\a&b.cmd", ["-x", "a&b", "^", "k=v", ""])).toBe(
    '"cmd.exe" /d /e:on /v:off /s /c ""C:\\a&b.cmd" -x "a&b" "^" "k=v" """',
  );
});

test("a line may be as long as Windows takes, and no longer", () => {
  expect(commandLineOf(["a", "x".repeat(32_762)])).toHaveLength(32_766);
  expect(() => commandLineOf(["a", "x".repeat(32_763)])).toThrow("Windows takes 32766");
  expect(() => batchLineOf("cmd", "a", ["x".repeat(8191)])).toThrow("Windows takes 8191");
});
