import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { runCli, scratch } from "../support/index.js";
import { cause, fixture } from "../view/fixture.js";
import { subjects, succeeded, trial } from "./subjects.js";

const REFUSED = /is or holds the home folder/;

describe.each(subjects)("the home as a workspace, under $name", (subject) => {
  it("is refused, by init too, until the policy names it", async () => {
    const t = trial(subject);
    t.write(".ssh/key", "secret\n");
    const env = { HOME: t.workspace };
    const command = "cat .ssh/key && echo >> .bashrc";
    expect(await t.run(command, { env })).toMatchObject({
      status: "refused",
      message: expect.stringMatching(REFUSED),
      remedy: expect.stringContaining(`"${t.workspace}" to \`sandbox.write\``),
    });
    const init = await runCli(t.where, ["init"], { env });
    expect(init).toMatchObject({ exitCode: 125, stderr: expect.stringMatching(REFUSED) });
    expect(["sallyport.toml", ".bashrc"].filter(t.exists)).toEqual([]);

    expect(await t.run(command, { env, sandbox: { write: ["~"] } })).toMatchObject(succeeded("secret\n"));
  });
});

describe("a workspace", () => {
  it("is refused if it holds the home, or a link on the way to it", () => {
    for (const home of ["users/me", "absent", "out", "../outside/in"]) {
      const f = fixture();
      f.folder("users/me");
      f.link("out", f.home);
      symlinkSync(f.workspace, join(f.outside, "in"));
      f.setting.hostEnv.HOME = f.path(home);
      expect(cause(f.survey().view), home).toMatch(REFUSED);
    }
  });

  it("is refused if it is the account's home, whatever HOME says", async () => {
    const where = scratch();
    const passwd = where.write("../passwd", `me:x:${where.identity.uid}:0::${where.workspace}:/bin/sh\n`);
    const prefix = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", passwd, "/etc/passwd", "--"];
    const init = await runCli({ ...where, identity: { ...where.identity, prefix } }, ["init"]);
    expect(init).toMatchObject({ exitCode: 125, stderr: expect.stringMatching(REFUSED) });
  });

  it.each([
    [{ write: [] }, false],
    [{ write: ["~/project"] }, false],
    [{ read: ["~"] }, false],
    [{ write: ["project"], read: ["~"] }, true],
    [{ write: [".", "~/"] }, true],
  ])("that is the home, with %j, is accepted: %s", (sandbox, isAccepted) => {
    const f = fixture(sandbox);
    f.setting.hostEnv.HOME = f.workspace;
    expect("found" in f.survey().view).toBe(isAccepted);
  });

  it("may hold a home that the policy hides, or names before it exists", () => {
    for (const [home, sandbox] of [
      ["me", { hide: ["~"] }],
      ["absent", { write: [".", "~"] }],
    ]) {
      const f = fixture(sandbox);
      f.folder("me");
      f.setting.hostEnv.HOME = f.path(home);
      expect(cause(f.survey().view)).toBe("no obstacle");
    }
  });

  it("may lie in the home, even where that is /", () => {
    for (const home of ["..", "/"]) {
      const f = fixture();
      f.setting.hostEnv.HOME = f.path(home);
      expect(f.mounts()).toEqual(["write workspace"]);
    }
  });
});

it("init writes a policy for use elsewhere from the home", async () => {
  const t = trial(subjects[0]);
  const policy = join(t.home, "agents.toml");
  expect((await runCli(t.where, ["init", "--policy", policy], { cwd: t.home })).exitCode).toBe(0);
  expect(existsSync(policy)).toBe(true);
});
