import { spawnSync } from "node:child_process";
import { chmodSync, chownSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { install } from "../../src/broker/install/files.js";
import { filesOf, PATHS } from "../../src/broker/install/units.js";
import { brokerUser, lacksUids, sharedScratch } from "../support/broker.js";
import { cliArgv, runCli, runProgram, scratch, unprivileged, waitFor } from "../support/index.js";
import { gateAt, HOST_RULE, ID, placeWith } from "./kit.js";

const PLAIN = { command: [process.execPath, "/main.js"], socket: "/run/s", allowedUids: [1000] };

const broker = (where, name, ...words) =>
  runProgram(where, [...cliArgv(where), "broker", name, "--root", where.outside, ...words]);

function verify(root, env = {}) {
  const units = [PATHS.service, PATHS.socket].map((path) => join(root, path));
  const options = { encoding: "utf8", env: { ...process.env, ...env }, maxBuffer: 2 ** 26 };
  const { status, stdout, stderr } = spawnSync("systemd-analyze", ["verify", ...units], options);
  return { status, said: stdout + stderr };
}

test("install writes files that systemd accepts, and uninstall removes them", async () => {
  const where = scratch();
  const root = where.outside;
  const flags = ["--allow-uid", "1000", "--uid", "777", "--json"];
  const actions = ({ stdout }) => JSON.parse(stdout).files.map(({ action }) => action);
  const planned = JSON.parse((await broker(where, "install", ...flags, "--dry-run")).stdout).files;
  expect(readdirSync(root)).toEqual([]);
  expect(actions(await broker(where, "install", ...flags))).toEqual(["create", "create", "create"]);
  for (const { path, text } of planned) expect(readFileSync(path, "utf8")).toBe(text);
  expect(verify(root)).toEqual({ status: 0, said: "" });
  const users = spawnSync("systemd-sysusers", ["--dry-run", `--root=${root}`], { encoding: "utf8" });
  expect(users.stderr).toMatch(/Creating user '?sallyport.* UID 777/);

  expect(actions(await broker(where, "install", ...flags, "--socket", "/run/x"))).toEqual([
    "none",
    "replace",
    "none",
  ]);
  const wants = join(root, "etc/systemd/system/sockets.target.wants");
  spawnSync("systemctl", [`--root=${root}`, "enable", "sallyport-broker.socket"]);
  expect(readdirSync(wants)).toEqual(["sallyport-broker.socket"]);
  await broker(where, "uninstall", "--dry-run");
  expect(planned.every(({ path }) => existsSync(path))).toBe(true);
  expect(await broker(where, "uninstall")).toMatchObject({ exitCode: 0 });
  expect(planned.some(({ path }) => existsSync(path))).toBe(false);
  expect(readdirSync(wants)).toEqual([]);
});

test("a file that is not ours stops both, and nothing changes", async () => {
  const where = scratch();
  const path = where.write(join(where.outside, PATHS.account), "mine");
  for (const words of [["install", "--allow-uid", "1"], ["uninstall"]]) {
    expect(await broker(where, ...words)).toMatchObject({
      exitCode: 125,
      stderr: expect.stringContaining(path),
    });
  }
  expect(readFileSync(path, "utf8")).toBe("mine");
  expect(readdirSync(join(where.outside, "etc"))).toEqual(["sysusers.d"]);
});

test("an option before the subcommand is refused, not dropped", async () => {
  const where = scratch();
  const words = ["broker", "--socket", "/run/x", "install", "--root", where.outside, "--allow-uid", "1"];
  expect((await runProgram(where, [...cliArgv(where), ...words])).stderr).toContain('after "install"');
  expect(readdirSync(where.outside)).toEqual([]);
});

test("systemd reads odd paths back as they were given", () => {
  const where = scratch();
  const node = where.write("a %h $HOME/node", "", 0o755);
  const socket = '/run/a %h "$b" #;/s';
  const command = [node, '/x %n "y" \\z ;/main.js'];
  install({ ...PLAIN, command, socket }, { root: where.outside, dryRun: false });
  const { status, said } = verify(where.outside, { SYSTEMD_LOG_LEVEL: "debug" });
  expect(status).toBe(0);
  // The dump escapes quotes and backslashes.
  const lines = said.match(/(ListenStream|Command Line): .*/g).join("\n");
  expect(lines).toContain(String.raw`ListenStream: /run/a %h \"$b\" #;/s`);
  expect(lines).toContain(String.raw`"/x %n \"y\" \\z ;/main.js" broker --allow-uid 1000`);

  writeFileSync(join(where.outside, PATHS.service), "[Service]\nExecStart=/absent\n");
  expect(verify(where.outside).status).not.toBe(0);
});

test.each([
  [{ allowedUids: [] }, "--allow-uid"],
  [{ allowedUids: [1, 2] }, "--socket-group"],
  [{ socketGroup: "a\nUser=root" }, "--socket-group"],
  ...[0, 1000, 65534].map((uid) => [{ uid }, "--uid"]),
  ...["s", "/s\nA=b", "/s\\", "/s ", "/s/", `/${"s".repeat(107)}`].map((socket) => [{ socket }, "--socket"]),
  [{ command: ['/a"b', "/m"] }, "cannot start"],
  [{ command: ["/a", "/m\n"] }, "cannot name"],
])("%j is refused", (change, cause) => {
  expect(() => filesOf({ ...PLAIN, ...change })).toThrow(cause);
});

describe.skipIf(lacksUids)("socket activation (needs root)", () => {
  test("root listens, and the unit's command serves as the broker's UID", async () => {
    const home = sharedScratch(brokerUser, 0o755);
    const socket = join(home.root, "broker.sock");
    const where = placeWith(
      unprivileged,
      `[broker]\nsocket = "${socket}"\nuid = ${brokerUser.uid}\n${HOST_RULE}`,
    );
    await broker(where, "install", "--allow-uid", String(unprivileged.uid));
    const unit = readFileSync(join(where.outside, PATHS.service), "utf8");
    const command = unit
      .match(/^ExecStart=(.*)/m)[1]
      .match(/"[^"]*"|\S+/g)
      .map((word) => word.replace(/":?/g, ""));
    const argv = [
      ...["systemd-socket-activate", "--listen", socket, "--setenv", `STATE_DIRECTORY=${home.state}`],
      ...["setpriv", "--no-new-privs", "--bounding-set=-all", ...brokerUser.prefix.slice(1)],
      ...command,
    ];
    const activator = runProgram(scratch(), argv, { cwd: "/" });
    await waitFor(() => activator.stderrSoFar().includes("Listening on"));
    chownSync(socket, unprivileged.uid, 0);
    chmodSync(socket, 0o600);
    expect(existsSync(home.state)).toBe(false);
    const call = gateAt(where, {
      policy: where.write("../both.toml", `default = "allow"\n${readFileSync(where.policy)}`),
    });
    for (const target of ["host", "sandbox"]) {
      expect(await call("run", { ...ID, target })).toMatchObject({ stdout: `${brokerUser.uid}\n` });
    }
    expect(existsSync(home.state)).toBe(true);
    activator.child.kill("SIGTERM");
    expect(await activator).toMatchObject({ exitCode: 0 });
  });
});

test("the broker itself takes the common options, and says which it has no use for", async () => {
  const where = scratch(unprivileged);
  const socket = join(where.root, "s");
  const running = runCli(where, ["broker", "--socket", socket, "--policy", "p.toml", "--json"]);
  expect(JSON.parse(await waitFor(running.stdoutSoFar))).toEqual({ socket, uid: unprivileged.uid });
  expect(existsSync(where.state)).toBe(true);
  running.child.kill("SIGTERM");
  expect((await running).stderr).toContain("--policy has no effect");
});
