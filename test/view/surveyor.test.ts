import { rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "vitest";
import { cause, fixture } from "./fixture.js";

const checkout = dirname(fileURLToPath(new URL("../../package.json", import.meta.url)));

describe("roots", () => {
  it("mounts each once, parents first, and leaves out absent ones", () => {
    const f = fixture({ write: ["out/deep", "out", "absent"], read: ["src", "~/data", "out/vendor"] });
    for (const path of ["out/deep", "out/vendor", "src", "../home/real"]) f.folder(path);
    f.link("../home/data", "real");
    expect(f.mounts()).toEqual([
      "link home/data",
      "read home/real",
      "read workspace",
      "write workspace/out",
      "read workspace/out/vendor",
    ]);
  });

  it.each(["/", "/proc/self", "/dev/shm", "/sys", "/sallyport/home"])("refuses %s", (path) => {
    for (const f of [fixture({ read: [path] }), fixture({ write: [".", path] })]) {
      expect(cause(f.survey().view)).toContain("cannot be part of a sandbox");
      expect(f.writableRoots()).toEqual([f.workspace]);
    }
  });

  it.each(["read", "write"])("refuses a %s path that leaves through a link in a writable root", (kind) => {
    const f = fixture({ [kind]: [".", "data"] });
    f.folder("inner");
    f.link("data", "inner");
    expect(cause(f.survey().view)).toBe("no obstacle");
    rmSync(f.path("data"));
    f.link("data", f.outside);
    expect(cause(f.survey().view)).toContain("leads out of the writable folders");
    expect(f.writableRoots()).not.toContain(f.outside);
  });

  it.each([
    [{ read: ["../state/pins"] }, "state folder"],
    [{ write: ["~/.local/state/sallyport"] }, "state folder"],
    [{ read: ["secrets/public"], hide: ["secrets"] }, "hidden path"],
    [{ hide: [".."] }, "hidden path"],
    [{ write: [`${checkout}/node_modules/zod`] }, "own code"],
  ])("refuses %j, without telling the agent of a setting", (sandbox, reason) => {
    const f = fixture(sandbox);
    for (const path of ["../state/pins", "../home/.local/state/sallyport", "secrets/public"]) f.folder(path);
    expect(cause(f.survey().view)).toContain(reason);
    expect(cause(f.survey().view)).not.toMatch(/sandbox\.\w|unprotect/);
  });

  it("refuses a helper that a command could replace", () => {
    const f = fixture();
    f.link("../outside/bwrap", f.write("bwrap", ""));
    expect(cause(f.survey([f.path("../outside/bwrap")]).view)).toContain("could replace");
    expect(cause(f.survey(["/usr/bin/env"]).view)).toBe("no obstacle");
    // Also when a view that was drawn for other helpers is at hand.
    expect(cause(f.survey([f.path("../outside/bwrap")]).view)).toContain("could replace");
  });
});

describe("hiding", () => {
  it("matches `*` in the last segment, and mounts the parents", () => {
    const f = fixture({ hide: ["a/b/*.k*y", "absent", "~/unseen"] });
    for (const name of ["one.key", ".ky", "key", "one.key.pub"]) f.write(`a/b/${name}`, "");
    f.write("../home/unseen", "");
    expect(f.mounts()).toEqual([
      "write workspace",
      "write workspace/a",
      "write workspace/a/b",
      "hide workspace/a/b/.ky",
      "hide workspace/a/b/one.key",
    ]);
  });

  it("leaves a link to the workspace's index, wherever on the way it lies", () => {
    const f = fixture({ hide: [".env", "conf/key"] });
    f.write("real/key", "");
    f.link(".env", "real/key");
    expect(f.mounts()).toEqual(["write workspace"]);
    expect(f.view().hidden).toEqual([".env", "conf/key"].map(f.path));
    f.link("conf", "real");
    expect(f.mounts()).toEqual(["write workspace"]);
  });

  it("refuses a name that it cannot spell, and too many matches, only where there is no index", () => {
    for (const [folder, isRefused] of [
      [".", false],
      ["../outside", true],
    ] as const) {
      const f = fixture({ read: ["../outside"], hide: [`${folder}/*.pem`] });
      const odd = Buffer.concat([Buffer.from(`${f.path(folder)}/`), Buffer.of(0xff), Buffer.from(".pem")]);
      writeFileSync(odd, "");
      expect(cause(f.survey().view).includes("not UTF-8")).toBe(isRefused);
      rmSync(odd);
      for (let count = 0; count < 513; count++) writeFileSync(f.path(`${folder}/${count}.pem`), "");
      expect(cause(f.survey().view)).toContain(isRefused ? "More than 512" : "no obstacle");
    }
  });

  it("refuses a wildcard for folders where there is no index, and too many mounts", () => {
    expect(cause(fixture({ hide: ["../outside/**/*.pem"] }).survey().view)).toContain("wildcard for folders");
    const read = Array.from({ length: 510 }, (_, count) => `${count}`);
    const f = fixture({ hide: ["*.d"] });
    for (const name of read) f.folder(`${name}.d`);
    expect(cause(f.survey().view)).toContain("the limits are 512");
  });

  it("hides both state folders when they are in view", () => {
    const f = fixture({ read: [".."] });
    for (const path of ["../state", "../home/.local/state/sallyport"]) f.folder(path);
    expect(f.mounts()).toEqual(expect.arrayContaining(["hide state", "hide home/.local/state/sallyport"]));
  });
});

describe("protection", () => {
  it("refuses a policy behind a link that a command could replace, but not behind another", () => {
    const viewThrough = (link: string) => {
      const f = fixture();
      f.link(link, f.write("real.toml", ""));
      f.setting.policySource = f.path(link);
      return f;
    };
    expect(cause(viewThrough("link.toml").survey().view)).toContain("a link that a command could replace");
    expect(viewThrough("../outside/link.toml").mounts()).toContain("read workspace/real.toml");
  });

  it("covers Sallyport's own code, and a copy in the workspace, unless unprotected", () => {
    const guarded = (unprotect: "node-modules"[]) => {
      const f = fixture({ write: [".", checkout], unprotect });
      f.folder("node_modules/sallyport");
      const required = f.view().mounts.filter((mount) => mount.kind === "read" && mount.guard === "required");
      return required.map(({ path }) => path.replace(f.workspace, "W").replace(checkout, "C")).sort();
    };
    // In CI this module is loaded from dist.
    const code = process.env.CI === "true" ? "C/dist" : "C/src";
    expect(guarded([])).toEqual([code, "C/node_modules", "C/package.json", "W/node_modules"].sort());
    expect(guarded(["node-modules"])).toEqual([]);
  });

  it("names what the user's git settings lead to in the workspace", () => {
    const f = fixture();
    f.write("../home/.gitconfig", `[core]\nhooksPath = .githooks\n[include]\npath = ${f.path("shared")}\n`);
    expect(f.view().obeyed).toEqual([
      { role: "git-config", path: f.path("shared") },
      { role: "hooks", path: ".githooks" },
    ]);
  });

  it("never widens the view to protect what a link in .git points at", () => {
    const f = fixture();
    f.link(".git/hooks", f.outside);
    expect(f.mounts()).toEqual(["write workspace"]);
  });
});

describe("a linked worktree", () => {
  const linkTo = (f: ReturnType<typeof fixture>, common: string, backlink = f.path(".git")) => {
    f.folder(`${common}/objects`);
    f.write(`${common}/worktrees/w/gitdir`, `${backlink}\n`);
    f.write(`${common}/worktrees/w/commondir`, "../..\n");
    f.write(".git", `gitdir: ${common}/worktrees/w\n`);
  };

  it("needs the repository to name it in return", () => {
    const f = fixture();
    linkTo(f, "../outside/.git", "/elsewhere/.git");
    expect(f.writableRoots()).toEqual([f.workspace]);
    linkTo(f, "../outside/.git");
    expect(f.writableRoots()).toEqual([f.workspace, f.path("../outside/.git")]);
  });

  it.each([true, false])("is fixed at first use (a worktree then: %s)", (wasWorktree) => {
    const f = fixture();
    if (wasWorktree) linkTo(f, "../outside/.git");
    f.admit();
    expect(f.survey().anchors).toEqual([]);
    expect(f.writableRoots()).toHaveLength(wasWorktree ? 2 : 1);
    linkTo(f, "../home/.git");
    expect(f.writableRoots()).toEqual([f.workspace]);
  });

  it("cannot be forged from inside a workspace whose parent is named worktrees", () => {
    const f = fixture();
    f.folder("../outside/objects");
    const files = { ".git": "gitdir: .", gitdir: ".git", commondir: "../.." };
    for (const [name, text] of Object.entries(files)) f.write(`../outside/worktrees/w/${name}`, text);
    f.setting.workspace = f.path("../outside/worktrees/w");
    expect(f.writableRoots()).toEqual([f.setting.workspace]);
  });
});

describe("the cache", () => {
  it("gives the same frozen view until something that matters changes, and then at once", () => {
    const f = fixture({ hide: ["*.pem", ".env"] });
    const first = f.survey();
    f.write("unrelated", "");
    expect(f.survey()).toBe(first);
    expect(Object.isFrozen(f.view().mounts[0])).toBe(true);
    for (const name of ["a.pem", "b.pem", ".env"]) {
      f.write(name, "");
      expect(f.mounts()).toContain(`hide workspace/${name}`);
    }
    rmSync(f.path("a.pem"));
    expect(f.mounts()).not.toContain("hide workspace/a.pem");
  });
});
