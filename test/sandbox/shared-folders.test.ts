import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { coveredNames, sharedView } from "../../src/spawn/shared-view.js";
import { withGate } from "../gate/instances/kit.js";
import { identities, scratch } from "../support/index.js";
import { succeeded } from "./subjects.js";

describe.each(identities)("an instance's /tmp and home, as $name,", (identity) => {
  test("hold programs and working folders for its own entries alone", async () => {
    const results = await withGate(
      scratch(identity),
      `await sh("for d in /tmp/d ~/d; do mkdir $d; echo 'echo hi; pwd' > $d/p; chmod +x $d/p; done; ln -s ~/d/p /tmp/l");
      const run = (program, cwd, owner = "agent") => gate.run({ owner, argv: [program], cwd });
      return [await run("./p", "/tmp/d"), await run("/tmp/l", "/sallyport/home/d"), await run("/tmp/l", ".", "other")];`,
    );
    expect(results).toMatchObject([
      succeeded("hi\n/tmp/d\n"),
      succeeded("hi\n/sallyport/home/d\n"),
      { code: "program-not-found" },
    ]);
  });

  test("keep git's and the shell's start-up files from being planted", async () => {
    const [planting, obeying, control] = await withGate(
      scratch(identity),
      `return [
        await sh(\`cd; for f in .gitconfig .bashrc .bash_profile .profile; do
            echo x >> $f && echo wrote; rm -f $f && echo removed; mv $f moved && echo moved
          done 2>/dev/null
          mv ~ /sallyport/elsewhere 2>/dev/null && echo moved
          echo 'echo planted' > .bash_login
          mkdir -p .config/git; printf '[alias]\\\\nst = !echo planted' > .config/git/config\`),
        await sh("git st; bash -lc true; bash -ic true"),
        await sh("git -c include.path=~/.config/git/config st"),
      ];`,
    );
    expect(planting).toMatchObject(succeeded(""));
    expect(obeying).toMatchObject({ status: "exited", stdout: "" });
    expect(control.stdout).toBe("planted\n");
  });

  test("give an occupant no hold on where the next entry's mounts go", async () => {
    const where = scratch(identity);
    where.write("file", "real\n");
    const swap = `mkdir /tmp/control; for p in /tmp/control ${where.workspace} ${where.root}; do
      node -e 'fs.renameSync(process.argv[1], process.argv[1] + "-moved")' $p && ln -s /oldroot${where.outside} $p && echo $p
    done`;
    const [swapped, next, afterLockOut] = await withGate(
      where,
      `return [await sh(${JSON.stringify(swap)}), await sh("cat file; chmod 0 /tmp ~"), await sh("touch /tmp/a ~/a")];`,
    );
    expect(swapped.stdout).toBe("/tmp/control\n");
    expect(next).toMatchObject({ mode: "occupied-container", ...succeeded("real\n") });
    expect(afterLockOut).toMatchObject(succeeded());
    expect(readdirSync(where.outside)).toEqual([]);
  });

  test("are removed whatever they hold, and no link in them is followed", async () => {
    const where = scratch(identity);
    const kept = where.write(join(where.outside, "kept"), "kept", 0o400);
    const litter = `cd /tmp; ln -s ${where.outside} folder; ln -s ${kept} ~/file; mkfifo fifo; touch -- -rf $'\\xff\\n'
      mkdir -p shut/in $(printf 'deep/%.0s' {1..1500}) && chmod 0 shut/in shut ~`;
    expect(await withGate(where, `return sh(${JSON.stringify(litter)});`)).toMatchObject(succeeded());
    expect(readdirSync(join(where.state, "instances"))).toEqual([]);
    expect([readFileSync(kept, "utf8"), statSync(kept).mode & 0o777]).toEqual(["kept", 0o400]);
  });
});

test("a name that was a link in the shared /tmp is never mounted on", () => {
  const viewWith = (...mounts) => ({ mounts: [{ kind: "scratch", path: "/tmp" }, ...mounts], watched: [] });
  const covered = coveredNames(viewWith({ kind: "link", path: "/tmp/name", target: "/usr" }));
  expect(sharedView(viewWith(), covered)).toEqual(viewWith());
  expect(() => sharedView(viewWith({ kind: "read", path: "/tmp/name/sub" }), covered)).toThrow(
    "stop the instance",
  );
});
