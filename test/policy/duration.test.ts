import { expect, test } from "vitest";
import { parseDuration } from "../../src/policy/duration.js";

test.each([
  ["1ms", 1],
  ["500ms", 500],
  ["1.1s", 1100],
  ["30s", 30_000],
  ["10m", 600_000],
  ["2h", 7_200_000],
  ["576h", 2_073_600_000],
])("%s", (text, durationMs) => {
  expect(parseDuration(text)).toBe(durationMs);
});

test.each([
  "",
  "30",
  "0s",
  "0.5ms",
  "-1s",
  "577h",
  "1e3s",
  "10M",
  "1h30m",
  "1,5s",
  "1s\n",
  `${"9".repeat(400)}s`,
])("refuses case %#", (text) => {
  expect(() => parseDuration(text)).toThrow(/^expected a duration from "1ms" to "576h"/);
});
