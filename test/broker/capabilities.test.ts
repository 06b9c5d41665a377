import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { encodeFrame } from "../../src/spawn/remote/frame.js";
import { open } from "../gate/open.js";
import { scratch } from "../support/index.js";
import { frameOf } from "./samples.js";

const TRUE = { argv: ["true"] };
const REFUSED = {
  status: "refused",
  code: "backend-unavailable",
  remedy: expect.stringContaining("Delegate"),
};
const REACHED = { status: "failed", code: "launch-failed", message: "It reached the broker." };
const hello = (lacks) => encodeFrame({ type: "hello", lacks });

/** A stand-in under our own UID, which greets as it is told and refuses every request. */
async function standIn(greeting) {
  const where = scratch();
  const socket = join(where.outside, "socket");
  const broker = { greeting, connections: 0, where };
  const obstacle = { cause: REACHED.message, remedy: "None." };
  const server = createServer((connection) => {
    broker.connections++;
    connection.on("error", () => {}).write(broker.greeting);
    connection.once("data", () => connection.end(encodeFrame({ type: "refused", obstacle })));
  });
  onTestFinished(() => void server.close());
  await new Promise((resolve) => server.listen(socket, resolve));
  const policy = (limits) => ({ default: "allow", broker: { socket, uid: process.getuid() }, limits });
  return Object.assign(broker, { policy });
}

test("what the broker lacks is refused without contacting it, until it says that it has more", async () => {
  const broker = await standIn(hello(["memory"]));
  const policy = broker.policy({ memory: "1GiB" });
  const { gate } = await open(policy, broker.where);
  expect(await gate.run(TRUE)).toMatchObject(REFUSED);
  expect(broker.connections).toBe(1);

  broker.greeting = hello([]);
  const later = await open(policy, broker.where);
  expect(await later.gate.run(TRUE)).toMatchObject(REACHED);
  await gate.doctor();
  expect(await gate.run(TRUE)).toMatchObject(REACHED);
});

test("a gate learns from the greeting of a launch", async () => {
  const broker = await standIn(hello([]));
  const { gate } = await open(broker.policy({ processes: 10 }), broker.where);
  broker.greeting = hello(["processes"]);
  expect([await gate.run(TRUE), await gate.run(TRUE)]).toMatchObject([REACHED, REFUSED]);
});

test("a gate whose policy needs no cgroup opens without contacting the broker", async () => {
  const broker = await standIn(hello(["memory", "processes"]));
  const { gate } = await open(broker.policy({}), broker.where);
  expect(broker.connections).toBe(0);
  expect([await gate.run(TRUE), await gate.run(TRUE)]).toMatchObject([REACHED, REACHED]);
});

test("a broker that is away, or of another release, gives broker-connection", async () => {
  const broker = await standIn(frameOf('{"type":"hello"}', { version: 1 }));
  const policy = broker.policy({ memory: "1GiB" });
  const away = { ...policy, broker: { ...policy.broker, socket: `${policy.broker.socket}-absent` } };
  const results = [];
  for (const each of [policy, away]) results.push(await (await open(each, broker.where)).gate.run(TRUE));
  expect(results).toMatchObject(
    ["must be of one release", "ENOENT"].map((cause) => ({
      code: "broker-connection",
      message: expect.stringContaining(cause),
    })),
  );
});
