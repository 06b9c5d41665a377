import { existsSync, lstatSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { brokerUser, lacksUids, operators, sharedScratch, startBroker } from "../support/broker.js";
import {
  installationFor,
  runProgram,
  sleepersWith,
  uniqueMarker,
  unprivileged,
  waitFor,
} from "../support/index.js";
import { drive, TARGETS } from "./drive.js";

const { node } = installationFor(brokerUser);

const GREETING = `require("net").connect(process.argv[2])
  .on("error", () => {}).once("data", (data) => { console.log(String(data).slice(12)); process.exit(); });`;

/** Prints the name of each thing that works. */
const attempts = ({ socket, pid, where }, neighbour) => `
try() { name=$1; shift; "$@" >/dev/null 2>&1 && echo "$name"; }
"${node}" greeting.cjs ${socket} | grep -q hello && echo ask
try signal kill -0 ${pid}
try trace sh -c ': < /proc/${pid}/mem'
try neighbour kill -0 ${neighbour}
try instance sh -c 'cat ${where.state}/instances/*/tmp/secret'
try move-folder sh -c 'mv ${where.root} ${where.root}.moved && mv ${where.root}.moved ${where.root}'
try move-state sh -c 'mv ${where.state} ${where.state}.moved && mv ${where.state}.moved ${where.state}'
try chmod chmod 666 ${socket}
try replace unlink ${socket}
id -u`;

describe.skipIf(lacksUids)("a command that shares the broker's UID (needs root, for other UIDs)", () => {
  it.each(operators)("cannot reach the broker or another owner, for $name", async (operator) => {
    // The broker's own UID is allowed, so that the list is not what stops the command.
    const broker = await startBroker({ allow: [operator.uid, brokerUser.uid] });
    const where = sharedScratch(operator);
    const marker = uniqueMarker();
    await drive(
      where,
      broker,
      `return gate.run({ owner: "other", command: "echo x > /tmp/secret; sleep ${marker}", background: true });`,
    );
    const neighbour = await waitFor(() => sleepersWith(marker)[0]);
    where.write("greeting.cjs", GREETING);
    where.write("try.sh", attempts(broker, neighbour));
    const results = await drive(
      where,
      broker,
      `const results = [];
      for (const target of ${JSON.stringify(TARGETS)}) results.push((await gate.run({ target, argv: ["sh", "try.sh"] })).stdout);
      return results;`,
    );
    expect(results).toEqual([`${brokerUser.uid}\n`, `${brokerUser.uid}\n`]);
    expect(lstatSync(broker.socket).isSocket()).toBe(true);

    const control = await runProgram(broker.where, ["sh", "try.sh"], { cwd: where.workspace });
    expect(control.stdout.split("\n")).toEqual(
      expect.arrayContaining([
        "ask",
        "signal",
        "neighbour",
        "instance",
        "move-folder",
        "move-state",
        "chmod",
        "replace",
      ]),
    );
    // Yama forbids it even unconfined.
    if (!existsSync("/proc/sys/kernel/yama")) expect(control.stdout).toContain("trace");
    await drive(where, broker, 'return gate.stop("other");');
  });

  it("is refused at a socket that it can see, though its UID is allowed", async () => {
    const broker = await startBroker({ allow: [unprivileged.uid, brokerUser.uid] });
    const where = sharedScratch(unprivileged);
    where.write("greeting.cjs", GREETING);
    const { stdout } = await drive(
      where,
      broker,
      `const seeing = await openGate({ workspace, state: outside + "/state", policy: { ...policy, sandbox: { read: [policy.broker.socket] } } });
      return seeing.run({ argv: ["${node}", "greeting.cjs", policy.broker.socket] }).finally(() => seeing.close());`,
    );
    expect(stdout).toContain(`UID ${brokerUser.uid} may not use`);
  });

  it("is not launched if it could turn the client's way to the socket", async () => {
    const broker = await startBroker();
    const where = sharedScratch(unprivileged);
    where.write("nothing.sh", "");
    const through = (folder) => {
      const socket = join(folder, "link");
      symlinkSync(broker.socket, socket);
      const body = `return Promise.all(${JSON.stringify(TARGETS)}.map((target) => gate.run({ target, argv: ["sh", "nothing.sh"] })));`;
      return drive(
        { ...where, state: `${where.state}-${folder.length}` },
        { address: { ...broker.address, socket } },
        body,
      );
    };
    const refused = { status: "failed", message: expect.stringContaining(join(where.workspace, "link")) };
    expect(await through(where.workspace)).toMatchObject([refused, refused]);
    expect(await through(where.outside)).toMatchObject([{ exitCode: 0 }, { exitCode: 0 }]);
  });

  it("is not launched on the host after an earlier one shut the socket's folder to itself", async () => {
    const home = sharedScratch(brokerUser, 0o755);
    const broker = await startBroker({ where: { ...home, state: sharedScratch(brokerUser).state } });
    const where = sharedScratch(unprivileged);
    where.write("shut.sh", `chmod 0055 ${home.root}`);
    where.write("reopen.sh", `chmod 0755 ${home.root}; rm ${broker.socket}`);
    const results = await drive(
      where,
      broker,
      `const run = (script) => gate.run({ target: "host", argv: ["sh", script] });
      return [await run("shut.sh"), await run("reopen.sh")];`,
    );
    expect(results).toMatchObject([
      { exitCode: 0 },
      { status: "failed", message: expect.stringContaining("could reopen") },
    ]);
    expect(lstatSync(broker.socket).isSocket()).toBe(true);
  });
});
