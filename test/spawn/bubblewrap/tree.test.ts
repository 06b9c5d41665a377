// Plain processes stand in for bubblewrap's, since a real init cannot be made to linger after its command.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { SandboxTree } from "../../../src/spawn/bubblewrap/tree.js";
import { Descriptors } from "../../../src/spawn/linux/descriptors.js";
import { posixSpawn } from "../../../src/spawn/linux/posix-spawn.js";
import { statusOf } from "../../../src/spawn/linux/processes.js";
import { sleepersWith, uniqueMarker, waitFor } from "../../support/index.js";

const AS_INIT = ["--dev-bind", "/", "/", "--unshare-user", "--unshare-pid", "--as-pid-1"];

/** The init outlives its command until its stdin ends. */
async function lingeringSandbox() {
  const marker = uniqueMarker();
  const script = 'sleep "$0"; echo emptied; read _; echo spared >&2';
  const init = spawn("bwrap", [...AS_INIT, "sh", "-c", script, marker], { detached: true });
  onTestFinished(() => void init.stdin.destroy());
  // Not its exit event: the tree may reap it first.
  const [emptied, lastWords] = [once(init.stdout, "data"), text(init.stderr)];
  const [command] = await waitFor(() => sleepersWith(marker).length > 0 && sleepersWith(marker));

  const opened = new Descriptors();
  onTestFinished(() => opened.close());
  const descriptors = [opened.pipe().read, opened.nothing(), opened.nothing()];
  const monitor = posixSpawn({ argv: ["/bin/cat"], descriptors, group: "own-group" });
  const status = new PassThrough();
  const tree = new SandboxTree(monitor, status, init.pid);
  status.write(`{ "child-pid": ${statusOf(command).parent} }\n`);
  await tree.root;
  const reportExit = async () => {
    await emptied;
    status.write('{ "exit-code": 143 }\n');
    opened.close();
  };
  return { tree, init, lastWords, command, reportExit };
}

test("a command that was told to end has not ended until its init has", async () => {
  const { tree, init, lastWords, reportExit } = await lingeringSandbox();
  tree.terminate(50_000);
  await reportExit();
  expect(await Promise.race([tree.ended, sleep(300, "pending")])).toBe("pending");
  init.stdin.end();
  expect(await tree.ended).toEqual({ kind: "exited", code: 143, leftovers: 0, interrupted: true });
  expect(await lastWords).toContain("spared");
});

test("control: after a command that ended by itself, the empty init is killed", async () => {
  const { tree, lastWords, command, reportExit } = await lingeringSandbox();
  process.kill(command, "SIGTERM");
  await reportExit();
  expect(await tree.ended).toEqual({ kind: "exited", code: 143, leftovers: 0, interrupted: false });
  expect(await lastWords).not.toContain("spared");
});
