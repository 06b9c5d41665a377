import { execFileSync } from "node:child_process";
import { realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { installationFor, processesWith, sleepersWith, uniqueMarker, waitFor } from "../support/index.js";
import { HELD, subjects, succeeded, trial } from "./subjects.js";

describe.each(subjects)("ordinary work under $name", (subject) => {
  it("leaves no placeholder for an absent protected path, during or after", async () => {
    const t = trial(subject);
    t.write(".gitignore", "started\nreleased\n");
    await t.repository();
    await t.host("rm -r .git/hooks");
    const listing = () => t.host("git status --porcelain; ls -A . .git | grep -vxE 'started|released'");
    const before = await listing();
    const running = t.run(HELD, { sandbox: { hide: [".env", "secrets/key", "*.pem"] } });
    await t.started();
    expect(await listing()).toBe(before);
    t.release();
    expect(await running).toMatchObject({ ...succeeded(), notices: [] });
    expect(await listing()).toBe(before);
    expect(await t.host("git status --porcelain")).toBe("");
  });

  it("commits in a linked worktree, under the user's own name", async () => {
    const t = trial(subject);
    await t.repository();
    await t.host("git worktree add -q ../linked && touch ../linked/a private");
    const [commit, ...others] = await t.runAll(
      [
        "git add a && git commit -qm x",
        `cat ${t.workspace}/private`,
        `echo >> ${t.workspace}/.git/config`,
        `touch ${t.workspace}/.git/hooks/pre-commit`,
        `echo /tmp > ${t.workspace}/.git/worktrees/linked/commondir`,
        "echo 'gitdir: /tmp' > .git",
      ].map((command) => ({ command })),
      { gate: 'workspace: workspace + "/../linked"' },
    );
    expect(commit).toMatchObject({ ...succeeded(), notices: [] });
    expect(others.map(({ exitCode }) => exitCode)).toEqual([1, 1, 1, 1, 1]);
    expect(await t.host("git log -1 --format='%s %an %ae' linked")).toBe("x Test Üser user@example.org\n");
  });

  it("installs a package with a Node from the user's home, and a private cache", async () => {
    const t = trial(subject);
    const prefix = join(t.home, ".nvm/versions/node/v0");
    t.write(join(t.outside, "package/package.json"), '{"name":"p","version":"1.0.0"}');
    t.write(join(t.home, ".npmrc"), "//registry.example.org/:_authToken=hunter2\n");
    t.write("package.json", "{}");
    await t.host(`set -e; tar -czf p.tgz -C ../outside package; mkdir -p ${prefix}/{bin,lib/node_modules}
      cp ${installationFor(subject.identity).node} ${prefix}/bin/node`);
    const npm = realpathSync(execFileSync("sh", ["-c", "command -v npm"], { encoding: "utf8" }).trim());
    execFileSync("cp", ["-RL", join(npm, "../.."), join(prefix, "lib/node_modules/npm")]);
    symlinkSync("../lib/node_modules/npm/bin/npm-cli.js", join(prefix, "bin/npm"));
    t.own();
    const result = await t.run(
      `npm install --silent --offline ./p.tgz && node -p process.execPath && ls -d ~/.npm && ! test -e ${t.home}/.npmrc`,
      { env: { PATH: `${prefix}/bin:/usr/bin:/bin` } },
    );
    expect(result).toMatchObject(succeeded(`${prefix}/bin/node\n/sallyport/home/.npm\n`));
    expect(t.exists("node_modules/p/package.json")).toBe(true);
    expect(t.exists(join(t.home, ".npm"))).toBe(false);
  }, 90_000);

  it("lets Node start a child, Python lock and use a socket pair, and a pipe break quietly", async () => {
    const python = `import multiprocessing, socket
with multiprocessing.Lock():
    a, b = socket.socketpair(); a.send(b"hi"); print(b.recv(2).decode())`;
    expect(
      await trial(subject).runAll([
        { argv: ["node", "-e", 'require("child_process").execFileSync("true")'] },
        { argv: ["python3", "-c", python] },
        "yes | head -1",
      ]),
    ).toMatchObject([succeeded(""), succeeded("hi\n"), succeeded("y\n")]);
  });

  it.each(["link", "mes données à moi"])("writes in a workspace opened as %j", async (name) => {
    const t = trial(subject);
    await t.host("cd ../outside && mkdir 'mes données à moi' && ln -s 'mes données à moi' link");
    const gate = `workspace: ${JSON.stringify(join(t.outside, name))}`;
    expect(await t.run("touch a", { gate })).toMatchObject(succeeded());
    expect(t.exists(join(t.outside, "mes données à moi/a"))).toBe(true);
  });

  it("times out a pipeline and leaves no survivor", async () => {
    const marker = uniqueMarker();
    const result = await trial(subject).run({ command: `sleep ${marker} | cat`, timeoutMs: 1000 });
    expect(result.status).toBe("timed-out");
    expect(processesWith(marker)).toEqual([]);
  });

  it("returns without waiting for a detached child, which ends with its entry", async () => {
    const t = trial(subject);
    const marker = uniqueMarker();
    const running = t.run(`setsid sleep ${marker} & ${HELD}; echo ok`);
    await waitFor(() => sleepersWith(marker).length);
    t.release();
    expect(await running).toMatchObject(succeeded("ok\n"));
    expect(processesWith(marker)).toEqual([]);
  });

  it("stages nothing for hidden paths, tracked or not, on `git add -A`", async () => {
    const t = trial(subject);
    const tracked = [".env", "odd [n]ame's.env", "secrets/key"];
    for (const path of tracked) t.write(path, "old\n");
    t.write("deploy.sh", "old\n", 0o755);
    await t.repository();
    for (const path of [...tracked, "deploy.sh", "new.env", "secrets/new", "a"]) t.write(path, "changed\n");
    const result = await t.run("git add -A", { sandbox: { hide: ["*.env", "secrets", "deploy.sh"] } });
    expect(result).toMatchObject({ status: "exited", exitCode: 0 });
    expect(await t.host("git diff --cached --name-only")).toBe("a\n");
    expect(t.read(".env")).toBe("changed\n");
    expect(await t.host("git diff --name-only")).toContain(".env\n");
    expect(await t.host("git add -A && git diff --cached --name-only")).toContain("new.env\n");
  });
});
