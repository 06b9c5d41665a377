import { describe, expect, test } from "vitest";
import { identities, scratch } from "../support/index.js";
import { blocksIn } from "./pages.js";
import { runShell, sampleProject } from "./project.js";

const WALKTHROUGH = "docs/walkthrough.md";
const runnable = blocksIn("sh").filter(({ notRun }) => notRun === undefined);

async function runPage(page, identity) {
  const script = runnable.flatMap((block) => (block.page === page ? block.text : [])).join("");
  expect(script).toContain("sallyport");
  const { exitCode, stderr } = await runShell(sampleProject(identity), script);
  expect(exitCode, stderr).toBe(0);
}

const others = [...new Set(runnable.map(({ page }) => page))].filter((page) => page !== WALKTHROUGH);

test.each(others)("the shell examples of %s do what they say", (page) => runPage(page), 120_000);

describe.each(identities)("as $name", (identity) => {
  test("an agent's day goes as written", () => runPage(WALKTHROUGH, identity), 180_000);
});

test.each(["false\ntrue", "true # exits 1", 'echo a # prints "b"', 'echo a # exits 1, prints "a"'])(
  "the example %j would fail",
  async (script) => {
    expect((await runShell(scratch(), script)).exitCode).toBe(1);
  },
);
