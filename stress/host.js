// A host program: one gate under the waiver and one under the broker, driven by messages.
import { openSync } from "node:fs";
import { openGate } from "../dist/index.js";

const { state, workspace, broker, idle } = JSON.parse(process.argv[2]);
const rules = {
  default: "allow",
  entry: { occupied: true, idle_timeout: `${idle}s` },
  rule: [
    { decision: "allow", target: "host", command: ["sh", "work.sh"] },
    { decision: "deny", command: ["sh", "./work.sh"] },
  ],
};

const gates = {
  local: await openGate({ state, workspace, policy: { ...rules, host: { unconfined: true } } }),
  brokered: await openGate({ state, workspace, policy: { ...rules, broker } }),
};
const methods = {
  run: (gate, { patienceMs, ...request }) =>
    gate.run({ ...request, signal: patienceMs && AbortSignal.timeout(patienceMs) }),
  stop: (gate, owner) => gate.stop(owner),
  owners: (gate) => gate.owners(),
  jobs: (gate) => gate.jobs(),
  leak: () => openSync("/dev/null"),
};

process.on("message", async (message) => {
  if (message === "close") {
    await Promise.all(Object.values(gates).map((gate) => gate.close()));
    return process.disconnect();
  }
  const { number, gate, method, argument } = message;
  try {
    process.send({ number, value: await methods[method](gates[gate], argument) });
  } catch (error) {
    process.send({ number, value: { status: "thrown", code: error.code, message: error.message } });
  }
});
process.send("ready");
