import { describe, expect, it } from "vitest";
import { fixture } from "./fixture.js";

function withWorktrees(count: number, folder: string, sandbox = {}) {
  const f = fixture(sandbox);
  for (let index = 0; index < count; index++) {
    const record = f.path(`.git/worktrees/${index}`);
    f.write(`${record}/gitdir`, `${f.write(`${folder}/${index}/.git`, `gitdir: ${record}\n`)}\n`);
  }
  return f;
}

describe("a worktree's record, which a command can write", () => {
  it("changes nothing in the view unless the worktree names it in turn", () => {
    const f = fixture();
    f.folder("../outside/repository/.git/worktrees/w");
    f.link("link", f.outside);
    const named = [
      f.write("../outside/foreign/.git", `gitdir: ${f.outside}/repository/.git/worktrees/w\n`),
      f.write("../outside/not-dot-git", `gitdir: ${f.workspace}/.git/worktrees/w\n`),
      ...[`${f.outside}/repository/.git`, `${f.outside}/absent/.git`, f.path("link/foreign/.git")],
      ...["/usr/bin/git", "/sallyport/gitconfig", "/", "", "a\0/.git", `/${"a/".repeat(5000)}.git`],
    ];
    f.folder(".git/worktrees/w");
    const before = f.view().mounts;
    for (const path of named) {
      f.write(".git/worktrees/w/gitdir", `${path}\n`);
      expect(f.view().mounts, path).toEqual(before);
    }
  });

  it("may hold a relative path", () => {
    const f = fixture();
    f.write(".git/worktrees/w/gitdir", "../../../../outside/w/.git\n");
    f.write("../outside/w/.git", "gitdir: ../../workspace/.git/worktrees/w\n");
    expect(f.generated("outside/w/.git")).toContain("outside the sandbox");
  });

  it("costs no mount for a worktree in view", () => {
    expect(withWorktrees(1, "trees").mounts()).toEqual(["write workspace"]);
  });

  it("is read-only where there are too many to stand in for, and no command is refused", () => {
    const mounts = withWorktrees(200, "secret", { hide: ["secret"] }).mounts();
    expect(mounts.filter((mount) => mount.includes("worktrees"))).toEqual(["read workspace/.git/worktrees"]);
  });
});
