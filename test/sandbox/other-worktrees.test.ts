import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { lchown } from "node:fs/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { scriptValue } from "../support/index.js";
import { subjects, succeeded, trial } from "./subjects.js";

const HOUSEKEEPING = "git worktree prune && git gc -q";

/** The scratch folders lie in /tmp, which a sandbox treats differently. */
async function folderOffTmp({ uid, gid }) {
  const folder = realpathSync(mkdtempSync("/var/tmp/sallyport-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  await lchown(folder, uid, gid);
  return folder;
}

describe.each(subjects)("worktrees out of view, under $name", (subject) => {
  it("outlive housekeeping wherever they lie, and show nothing", async () => {
    const t = trial(subject);
    const far = await folderOffTmp(subject.identity);
    t.write("a", "one\n");
    await t.repository();
    const kept = [`${far}/far`, `${t.outside}/near`, `${t.workspace}/secret/hidden`, `${far}/old/linked`];
    await t.host(`set -e
      for path in ${kept.join(" ")} ${far}/gone; do git worktree add -q $path; done
      rm -r ${far}/gone; mv ${far}/old ${far}/new; ln -s new ${far}/old
      touch -d '4 months ago' .git/worktrees/*/index`);
    const [pruned, listed, ...attempts] = await t.runAll(
      [
        HOUSEKEEPING,
        "git worktree list",
        ...kept.flatMap((path) => [`cat ${path}/a`, `git worktree remove --force ${path}`]),
        `git -C ${far}/far commit -am emptied`,
      ],
      { sandbox: { hide: ["secret"] } },
    );
    expect(pruned).toMatchObject({ ...succeeded(), notices: [] });
    expect(listed.stdout).toContain(`\n${far}/far `);
    expect(attempts.filter(({ exitCode }) => !exitCode)).toEqual([]);
    expect(await t.host("ls .git/worktrees")).toBe("far\nhidden\nlinked\nnear\n");
    expect(await t.host(kept.map((path) => `git -C ${path} status -s && cat ${path}/a`).join(" && "))).toBe(
      "one\n".repeat(4),
    );
  });

  it("outlive it from a linked worktree, in a submodule, and after the repository has moved", async () => {
    const t = trial(subject);
    await t.repository();
    await t.host(`set -e
      git clone -q . ../library; git clone -q . ../main; cd ../main
      git -c protocol.file.allow=always submodule -q add ${t.root}/library lib; git commit -qm lib
      git -C lib worktree add -q ../../of-lib; git worktree add -q ../own; git worktree add -q ../other`);
    const inOwn = await t.run(HOUSEKEEPING, { gate: 'workspace: workspace + "/../own"' });
    await t.host("mv ../main ../moved");
    const inMoved = await t.run("git worktree prune && git -C lib worktree prune", {
      gate: 'workspace: workspace + "/../moved"',
    });
    expect([inOwn, inMoved]).toMatchObject([succeeded(), succeeded()]);
    await t.host(
      "mv ../moved ../main && for name in own other of-lib; do git -C ../$name status || exit; done",
    );
  });

  it("outlive it when added while the owner's instance lives", async () => {
    const t = trial(subject);
    await t.repository();
    const late = `${t.root}-late`;
    onTestFinished(() => rmSync(late, { recursive: true, force: true }));
    const result = await scriptValue(
      t.where,
      `const policy = { default: "allow", entry: { occupied: true } };
      const gate = await openGate({ workspace, state, policy });
      await gate.run({ owner: "o", command: "true" });
      (await import("node:child_process")).execSync("git worktree add -q ${late}");
      print(await gate.run({ owner: "o", command: "${HOUSEKEEPING}" }));
      await gate.stop("o");
      await gate.close();`,
    );
    expect(result).toMatchObject({ ...succeeded(), mode: "occupied-container" });
    await t.host(`git -C ${late} status`);
  });
});
