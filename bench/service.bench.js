// What the service adds to a command: the same launch as in launch.bench.js, embedded and through `sallyport serve`.
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { connect } from "../dist/client/index.js";
import { measure, PAUSE_MS, scratchFolders, target } from "./support/harness.js";
import { closeAll, OWNER, runThrough, TRUE, throughGate } from "./support/launchers.js";
import { repositoryOf } from "./support/repository.js";

const CLI = fileURLToPath(new URL("../dist/bundle/cli/main.js", import.meta.url));
const workspace = repositoryOf(5000);

const [tcp, socket] = [
  await served("TCP", () => "127.0.0.1:0"),
  await served("socket", (state) => `unix:${state}.sock`),
];
const keyed = {
  name: "TCP, with a key",
  run: () => runThrough(tcp.gate, { ...TRUE, idempotencyKey: randomUUID() }),
};
const contenders = [await throughGate("embedded", workspace), tcp, socket];
try {
  // The keyed row shares a service with another, so it has its own run and each service is as warm as the other.
  const ms = await measure(contenders, { pauseMs: PAUSE_MS });
  for (const { name } of [tcp, socket]) target(`${name} / embedded`, ms[name] / ms.embedded, { atMost: 1.3 });
  const withKey = await measure([contenders[0], keyed], { pauseMs: PAUSE_MS, rounds: 100 });
  target(`${keyed.name} / embedded`, withKey[keyed.name] / withKey.embedded, { atMost: 1.3 });
} finally {
  await closeAll(contenders);
}

async function served(name, addressFor) {
  const { state } = scratchFolders();
  const words = ["token", "create", "--state", state, "--name", "bench", "--role", "agent"];
  const token = execFileSync(process.execPath, [CLI, ...words], { encoding: "utf8" });
  const args = [
    CLI,
    "serve",
    "--json",
    "--state",
    state,
    "--workspace",
    workspace,
    "--listen",
    addressFor(state),
  ];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "ignore"] });
  const [line] = await once(child.stdout, "data");
  const gate = await connect({ url: JSON.parse(line).url, token });
  await runThrough(gate, TRUE);
  const close = async () => {
    await gate.stop(OWNER);
    await gate.close();
    child.kill();
    await once(child, "exit");
  };
  return { name, gate, run: () => runThrough(gate, TRUE), close };
}
