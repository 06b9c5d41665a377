import { existsSync, lstatSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { encodeFrame } from "../../src/spawn/remote/frame.js";
import { brokerUser, lacksUids, operators, sharedScratch, startBroker, stranger } from "../support/broker.js";
import {
  currentUser,
  runCli,
  runProgram,
  runScript,
  scratch,
  scriptValue,
  unprivileged,
  waitFor,
  whileStopped,
} from "../support/index.js";
import { drive } from "./drive.js";

const TOUCH = 'return gate.run({ argv: ["touch", "ran"] });';

/** Connects and sends. Then it prints all that it hears, and how the connection ended. */
const knock = (socket) => `
const { openSocket, connect } = await import(dist + "spawn/linux/unix-socket.js");
const { sendWith, receiveWith } = await import(dist + "spawn/linux/ancillary.js");
const { readableWithin } = await import(dist + "spawn/linux/poll.js");
let received = "", ending = "end";
try {
  const socket = openSocket();
  connect(socket, ${JSON.stringify(socket)});
  sendWith(socket, Buffer.from("not a frame"), []);
  console.error("sent");
  for (let bytes; await readableWithin(socket, 20000) && (bytes = receiveWith(socket).bytes).length; ) received += bytes;
} catch (error) { ending = error.code; }
print({ received, ending });`;

/** The broker is paused, so that the bytes are there before it accepts. */
async function knockAs(identity, broker) {
  const { running } = await whileStopped(broker.pid, async () => {
    const running = runScript(scratch(identity), knock(broker.socket));
    await waitFor(() => running.stderrSoFar() || running.stdoutSoFar());
    return { running };
  });
  return JSON.parse((await running).stdout);
}

describe.skipIf(lacksUids)("the broker's socket (needs root, for other UIDs)", () => {
  it("has mode 0600 by default, which shuts out even an allowed UID", async () => {
    const broker = await startBroker({ mode: null });
    expect(lstatSync(broker.socket).mode & 0o777).toBe(0o600);
    expect(await scriptValue(scratch(stranger), knock(broker.socket))).toEqual({
      received: "",
      ending: "EACCES",
    });
    const where = sharedScratch(unprivileged);
    expect(await drive(where, broker, TOUCH)).toMatchObject({
      status: "failed",
      code: "broker-connection",
      message: expect.stringContaining("EACCES"),
    });
    expect(existsSync(join(where.workspace, "ran"))).toBe(false);
  });

  // The kernel resets a connection that is closed with bytes unread.
  it("at 0666 refuses a stranger unread, and reads an allowed UID", async () => {
    const broker = await startBroker();
    const refused = await knockAs(stranger, broker);
    expect(refused).toEqual({
      received: expect.stringContaining(`UID ${stranger.uid} may not use`),
      ending: "ECONNRESET",
    });
    expect(refused.received).not.toContain("hello");
    expect(await knockAs(unprivileged, broker)).toEqual({
      received: expect.stringContaining("not a Sallyport frame"),
      ending: "end",
    });
  });

  it("with an empty allow list refuses root and its own UID", async () => {
    const broker = await startBroker({ allow: [] });
    for (const identity of [currentUser, brokerUser]) {
      expect(await knockAs(identity, broker)).toEqual({
        received: expect.stringContaining(`UID ${identity.uid} may not use`),
        ending: "ECONNRESET",
      });
    }
  });

  it.each([
    ["000", 0o600],
    ["077", 0o660],
  ])("is born no more open than its mode under umask %s", async (umask, mode) => {
    const where = sharedScratch(brokerUser);
    const log = join(where.outside, "strace");
    // With chmod made to do nothing, the file keeps the mode that it was born with.
    const chmod = "?chmod,fchmodat";
    const strace = [
      "strace",
      "-D",
      "-o",
      log,
      "-e",
      `trace=${chmod},fchmod,bind,listen`,
      "-e",
      `inject=${chmod}:retval=0`,
    ];
    const through = ["sh", "-c", `umask ${umask}; exec "$@"`, "sh", ...strace];
    const { socket } = await startBroker({ where, through, mode: `0${mode.toString(8)}` });
    expect(lstatSync(socket).mode & 0o777).toBe(0o600);
    const calls = readFileSync(log, "utf8")
      .split("\n")
      .filter((line) => !line.startsWith("---"))
      .join("\n");
    const octal = `0${mode.toString(8)}`;
    expect(calls).toMatch(
      new RegExp(`fchmod\\(\\d+, ${octal}\\).*\nbind\\(.*\n.*broker.sock", ${octal}\\).*\nlisten`),
    );
  });

  it("replaces a stale socket, and neither a live one nor a file", async () => {
    const first = await startBroker();
    const { where, socket } = first;
    const { ino } = lstatSync(socket);
    await expect(startBroker({ where })).rejects.toThrow("another process is listening");
    expect(lstatSync(socket).ino).toBe(ino);

    first.running.child.kill("SIGKILL");
    await first.running;
    expect(lstatSync(socket).isSocket()).toBe(true);
    expect(await drive(sharedScratch(unprivileged), first, TOUCH)).toMatchObject({
      code: "broker-connection",
      message: expect.stringContaining("ECONNREFUSED"),
    });
    const second = await startBroker({ where });
    expect(await drive(sharedScratch(unprivileged), second, TOUCH)).toMatchObject({ exitCode: 0 });

    second.running.child.kill("SIGTERM");
    await second.running;
    writeFileSync(socket, "kept", { flag: "wx" });
    await expect(startBroker({ where })).rejects.toThrow("is not a socket");
    expect(readFileSync(socket, "utf8")).toBe("kept");
  });

  it("gives up on a folder that someone keeps locked", async () => {
    const where = sharedScratch(brokerUser, 0o755);
    const locker = runProgram(
      scratch(stranger),
      ["flock", "-F", where.root, "sh", "-c", "echo held; read _"],
      { stdin: null },
    );
    await waitFor(locker.stdoutSoFar);
    await expect(startBroker({ where })).rejects.toThrow("could not be locked");
  });

  it("is not served by root", async () => {
    const where = scratch();
    const { exitCode, stderr } = await runCli(where, ["broker", "--socket", join(where.root, "socket")]);
    expect([exitCode, stderr]).toEqual([125, expect.stringContaining("must not run as root")]);
  });

  it.each(operators)(
    "is sent nothing by $name if another UID serves it, and nothing runs locally",
    async (operator) => {
      const where = sharedScratch(operator);
      const socket = join(where.outside, "socket");
      const received = [];
      const server = createServer((connection) => {
        const at = received.push(0) - 1;
        connection.on("data", (chunk) => (received[at] += chunk.length)).on("error", () => {});
        connection.write(encodeFrame({ type: "hello" }));
      });
      onTestFinished(() => void server.close());
      await new Promise((resolve) => server.listen({ path: socket, writableAll: true }, resolve));
      where.write("touch.sh", "touch ran");
      const results = await drive(
        where,
        { address: { socket, uid: brokerUser.uid } },
        `const argv = ["sh", "touch.sh"];
      const job = await gate.run({ argv, background: true });
      return [
        await gate.run({ argv }),
        await gate.run({ argv, target: "host" }),
        await gate.run({ argv, owner: "kept" }),
        await (await gate.start({ argv })).result,
        job.status === "running" ? await gate.wait(job.id) : job,
      ];`,
      );
      const failed = {
        status: "failed",
        code: "broker-connection",
        message: expect.stringContaining("served by UID 0"),
      };
      expect(results).toMatchObject(Array(5).fill(failed));
      expect(new Set(received)).toEqual(new Set([0]));
      expect(existsSync(join(where.workspace, "ran"))).toBe(false);
    },
  );
});
