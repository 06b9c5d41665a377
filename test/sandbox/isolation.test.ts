import { once } from "node:events";
import { existsSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { describe, expect, it, onTestFinished } from "vitest";
import { runProgram, sleepersWith, uniqueMarker, waitFor } from "../support/index.js";
import { subjects, succeeded, trial } from "./subjects.js";

describe.each(subjects)("isolation under $name", (subject) => {
  it("has its own namespaces, and the caller's UID", async () => {
    const t = trial(subject);
    const command = "readlink /proc/self/ns/{user,pid,mnt,ipc,net,uts}";
    const [spaces, uid] = await t.runAll([command, "id -u"]);
    const inside = spaces.stdout.trimEnd().split("\n");
    const outside = await t.host(command);
    expect(inside).toHaveLength(6);
    expect(inside.filter((space) => outside.includes(space))).toEqual([]);
    expect(uid).toMatchObject(succeeded(`${subject.identity.uid}\n`));
  });

  it("has no capabilities, no new privileges and a seccomp filter", async () => {
    const t = trial(subject);
    const command = "grep -E '^(Cap...|NoNewPrivs|Seccomp):' /proc/self/status";
    const none = ["Inh", "Prm", "Eff", "Bnd", "Amb"].map((set) => `Cap${set}:\t${"0".repeat(16)}\n`).join("");
    expect(await t.run(command)).toMatchObject(succeeded(`${none}NoNewPrivs:\t1\nSeccomp:\t2\n`));
    expect(await t.host(command)).not.toContain(none);
  });

  it("cannot make a user namespace", async () => {
    const t = trial(subject);
    await t.expectFailures(["unshare --user true"]);
    await t.host("unshare --user true");
  });

  it("leads one new session, with no terminal and only descriptors 0 to 2", async () => {
    const t = trial(subject);
    const python = `import os
def is_open(descriptor):
    try: return bool(os.fstat(descriptor))
    except OSError: return False
print(os.getsid(0) == os.getpgid(0) == os.getpid(), [n for n in range(2048) if is_open(n)])`;
    t.write("look.py", python);
    const [looked, terminal] = await t.runAll([{ argv: ["python3", "look.py"] }, ": < /dev/tty"]);
    expect(looked).toMatchObject(succeeded("True [0, 1, 2]\n"));
    expect(terminal.exitCode).toBe(1);
    expect(await t.host("python3 look.py 9< look.py; true")).toMatch(/^False .*\b9\b/);
  });

  it("reaches neither a process nor a loopback server of the host's", async () => {
    const t = trial(subject);
    const marker = uniqueMarker();
    runProgram(t.where, ["sleep", marker]);
    const pid = await waitFor(() => sleepersWith(marker)[0]);
    const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const { port } = server.address() as AddressInfo;
    const attempts = [`kill -0 ${pid}`, `cat /proc/${pid}/cmdline`, `: <> /dev/tcp/127.0.0.1/${port}`];
    await t.expectFailures(attempts);
    await t.host(attempts.join(" && "));
  });

  it("may write none of the kernel's settings, even as root", async () => {
    const t = trial(subject);
    // It only asks: a write would change the host.
    const command = "find /proc -path '/proc/[0-9]*' -prune -o -type f -uid 0 ! -perm -o=w -writable -print";
    expect((await t.run(command)).stdout).toBe("");
    const control = await t.unconfined(command);
    expect(control.stdout.includes("/proc/sys/kernel/core_pattern\n")).toBe(subject.identity.uid === 0);
    expect(await t.run("test -w /proc/sys/kernel/core_pattern")).toMatchObject({ exitCode: 1 });
    expect(await t.run("echo reopened > /dev/stdout")).toMatchObject(succeeded("reopened\n"));
  });

  it("cannot read the password hashes, even as root", async () => {
    const t = trial(subject);
    const command = "test -r /etc/shadow && test -s /etc/shadow";
    await t.expectFailures([command]);
    const isOpenToHost = subject.identity.uid === 0 && existsSync("/etc/shadow");
    expect((await t.unconfined(command)).exitCode).toBe(isOpenToHost ? 0 : 1);
  });
});
