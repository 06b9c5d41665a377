import { expect, test } from "vitest";
import { open } from "./open.js";

test("text that would keep the parser busy for minutes is denied, and the gate goes on", async () => {
  const { gate } = await open({ default: "allow" });
  const result = await gate.check({ command: `echo ${"$(case a in a) ".repeat(8000)}` });
  expect(result.decision).toBe("deny");
  expect(result.message).toMatch(/takes too long to parse|nested more than/);
  expect((await gate.check({ command: `echo '${"$(".repeat(5000)}'` })).decision).toBe("allow");
}, 30_000);
