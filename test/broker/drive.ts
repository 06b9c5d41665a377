import { readdirSync } from "node:fs";
import { readOrEmpty } from "../../src/spawn/linux/processes.js";
import { runScript, scriptValue, waitFor } from "../support/index.js";

export const TARGETS = ["sandbox", "host"];

/** Script text that opens `gate` on a broker. `sh` may run on the host, and so may `programs`. */
function opening(address, programs) {
  const policy = {
    default: "allow",
    entry: { occupied: true },
    broker: address,
    rule: ["sh", ...programs].map((name, at) => ({
      id: `host-${at}`,
      decision: "allow",
      command: [name],
      target: "host",
    })),
  };
  return `import fs from "node:fs";
import { once } from "node:events";
const policy = ${JSON.stringify(policy)};
const gate = await openGate({ policy, state, workspace });`;
}

/** What `body` returns, run as the scratch's identity with a gate on the broker. */
export function drive(where, { address }, body, programs = []) {
  return scriptValue(
    where,
    `${opening(address, programs)}\nprint(await (async () => { ${body} })());\nawait gate.close();`,
  );
}

/** The same, to be watched while it runs. Its stdin stays open. */
export function driving(where, { address }, body) {
  return runScript(where, `${opening(address, [])}\n${body}\nawait gate.close();`, { stdin: null });
}

export function descriptorCount({ pid }) {
  return readdirSync(`/proc/${pid}/fd`).length;
}

/** The pidfd of the broker's own probe closes only once the kernel has taken that sandbox apart. */
export async function idleDescriptorCount(broker) {
  const infoOf = (name) => readOrEmpty(`/proc/${broker.pid}/fdinfo/${name}`);
  await waitFor(() => !readdirSync(`/proc/${broker.pid}/fd`).some((name) => /^Pid:/m.test(infoOf(name))));
  return descriptorCount(broker);
}
