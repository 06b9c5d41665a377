import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { subjects, succeeded, trial } from "./subjects.js";

// These hosts cannot be produced here, so a script stands in for bwrap and prints what it prints on them.
const FAILURES = [
  ["Ubuntu 24.04's AppArmor", "loopback: Failed RTM_NEWADDR: Operation not permitted", /AppArmor/],
  ["AppArmor, at the UID map", "setting up uid map: Permission denied", /AppArmor/],
  ["Docker's masked /proc", "Can't mount proc on /newroot/proc: Operation not permitted", /Docker/],
] as const;

describe.each(subjects.filter(({ backend }) => backend === "bubblewrap"))("no usable $name", (subject) => {
  const touch = { argv: ["/usr/bin/touch", "m"] };

  it("refuses, and names what to install", async () => {
    const t = trial(subject);
    await t.host("ln -s $(command -v node setpriv) ../outside/");
    expect(await t.run(touch, { env: { PATH: t.outside } })).toMatchObject({
      status: "refused",
      code: "backend-unavailable",
      remedy: expect.stringContaining("install bubblewrap"),
    });
    expect(t.exists("m")).toBe(false);
    expect(await t.run(touch)).toMatchObject(succeeded());
    expect(t.exists("m")).toBe(true);
  });

  it.each(FAILURES)("names the cause under %s, and runs nothing", async (_, said, cause) => {
    const t = trial(subject);
    t.write(join(t.outside, "bwrap"), `#!/bin/sh\necho "bwrap: ${said}" >&2\nexit 1\n`, 0o755);
    expect(await t.run(touch, { env: { PATH: `${t.outside}:/usr/bin:/bin` } })).toMatchObject({
      status: "refused",
      code: "backend-unavailable",
      message: expect.stringMatching(cause),
    });
    expect(t.exists("m")).toBe(false);
  });
});
