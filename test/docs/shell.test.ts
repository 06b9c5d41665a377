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

// In a transcript, `…` stands for the rest of a line, and an id differs from run to run.
test.each(blocksIn("console"))("the transcript at $page:$line is what a user sees", async ({ text }) => {
  const where = sampleProject();
  where.write("src/notes.txt", "not committed\n");
  where.write(".env", "PORT=3000\nAPI_KEY=sk-live-4f9a1c77e2\n");
  for (const step of text.split(/^\$ /m).slice(1)) {
    const [command, ...lines] = step.split("\n");
    const shown = lines
      .join("\n")
      .replace(/[.*+?^${}()|[\]\\]/g, "\\$&")
      .replace(/\b[0-9a-f]{8}-…/g, "[0-9a-f]{8}-…")
      .replaceAll("…", ".*");
    const { stdout } = await runShell(where, `${command} 2>&1`);
    expect(stdout, command).toMatch(new RegExp(`^${shown}$`));
  }
});

test.each(["false\ntrue", "true # exits 1", 'echo a # prints "b"', 'echo a # exits 1, prints "a"'])(
  "the example %j would fail",
  async (script) => {
    expect((await runShell(scratch(), script)).exitCode).toBe(1);
  },
);
