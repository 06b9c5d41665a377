import { describe, expect, test } from "vitest";
import { identities } from "../support/index.js";
import { trial } from "./subjects.js";

describe.each(identities)("an agent's own settings, as $name", (identity) => {
  test("are read-only, and a new one is reported", async () => {
    const t = trial({ backend: "bubblewrap", identity });
    t.write(".claude/settings.json", "{}");
    const attempts = ["echo x >> .claude/settings.json", "mv .claude other"];
    await t.expectFailures(attempts);
    const { notices } = await t.run("echo {} > .mcp.json");
    expect(notices).toMatchObject([
      { code: "sensitive-path-changed", message: expect.stringContaining(".mcp.json") },
    ]);

    const lifted = await t.run(attempts.join(" && "), { sandbox: { unprotect: ["agent-settings"] } });
    expect([lifted.exitCode, t.read("other/settings.json")]).toEqual([0, "{}x\n"]);
  });
});
