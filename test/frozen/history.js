// What a frozen state folder has been through.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pruneJournal } from "../../dist/audit/index.js";
import { connect } from "../../dist/client/index.js";
import { openGate } from "../../dist/index.js";
import { trustPolicy } from "../../dist/operator/pin.js";
import { sha256 } from "../../dist/policy/digest.js";
import { startService } from "../../dist/service/service.js";
import { Tokens } from "../../dist/service/tokens.js";
import { openStore } from "../../dist/store/store.js";
import { fixGateIdentity, keepUnshipped } from "../../dist/store/transactions/shipping.js";
import { PATHS, SERVED } from "./place.js";

const FIRST = `default = "allow"
[sandbox]
network = ["listed.example:443"]
deny_hosts = ["denied.example"]
unlisted_hosts = "ask"
[entry]
occupied = true
[[rule]]
id = "no-removal"
decision = "deny"
command = ["rm"]
[[credential]]
env = "TOKEN"
hosts = ["127.0.0.1"]
[[credential]]
env = "MISSING"
hosts = ["127.0.0.1"]
`;
const SECOND = `${FIRST}[[rule]]
id = "ask-touch"
decision = "ask"
command = ["touch"]
`;

const { state, policy } = PATHS;
mkdirSync(state, { mode: 0o700 });
await (await openStore(state)).database.close();
// A key that is plainly no secret.
writeFileSync(`${state}/redaction.key`, "0".repeat(64), { mode: 0o600 });
writeFileSync(policy, FIRST, { mode: 0o644 });
process.env.TOKEN = "not-a-real-token";
const gate = await openGate(PATHS);
const run = async (request, expected) => {
  const result = await gate.run(request);
  assert.equal(result.code ?? result.status, expected, JSON.stringify(result));
  return result;
};

await run({ owner: "ada", argv: ["true"] }, "exited");
await sleep(5);
await pruneJournal({ state, before: new Date() });
await run({ owner: "ada", command: "echo --password=not-a-real-one | cat" }, "exited");
await run({ argv: ["rm", "file"] }, "policy-denied");
await run({ argv: ["true"], target: "host" }, "host-native-unqualified");

writeFileSync(policy, SECOND);
await run({ owner: "ada", argv: ["true"] }, "policy-changed");
await trustPolicy({ path: policy, state });
const touch = (name, expected) => run({ owner: "ada", argv: ["touch", name] }, expected);
await gate.approve((await touch("granted", "approval-required")).approvalId);
const { id: touched } = await touch("granted", "exited");
assert.equal((await gate.undo(touched)).status, "done");
const { approvalId: standing } = await touch("always", "approval-required");
await gate.approve(standing, { always: true, by: "Ada", reason: "It is harmless." });
await touch("covered", "exited");
await gate.deny(standing);
assert.equal((await gate.files.write({ owner: "ada", path: "/tmp/note", content: "frozen" })).status, "done");
for (const command of ["export FROZEN=1", "test $FROZEN"])
  await run({ owner: "ada", command, carryEnv: true }, "exited");
await run({ owner: "ada", command: "echo frozen work > work" }, "exited");
await run({ owner: "ada", command: "mv work /tmp" }, "exited");
await gate.deny((await touch("denied", "approval-required")).approvalId);
await touch("denied", "approval-denied");
await touch("pending", "approval-required");

const server = createServer((_request, response) => response.end()).listen(0, "127.0.0.1");
await once(server, "listening");
const curl = (words) => run({ owner: "ada", command: `curl --silent --noproxy '' ${words}` }, "exited");
const served = `http://127.0.0.1:${server.address().port}/`;
gate.on("host-asked", ({ approvalId }) => gate.approve(approvalId, { always: true }));
assert.equal((await curl("http://denied.example/")).refusedHosts.length, 1);
assert.equal((await curl(`--oauth2-bearer "$TOKEN" ${served}`)).traffic[0].credentials.TOKEN, 1);
assert.equal((await curl(`--oauth2-bearer "$MISSING" ${served}`)).notices[0].code, "credential-missing");
server.close();

const { id } = await run({ owner: "bo", argv: ["head", "-n1"], background: true, stdin: true }, "running");
await run({ owner: "bo", argv: ["sleep", "60"], timeoutMs: 50 }, "timed-out");
await gate.send(id, "frozen\n");
await gate.wait(id);
for (const owner of ["ada", "bo"]) await gate.stop(owner);
await gate.close();

writeFileSync(`${dirname(policy)}/baseline.toml`, 'default = "ask"\n', { mode: 0o644 });
const based = await openGate({ ...PATHS, policy: { extends: `${dirname(policy)}/baseline.toml` } });
const tokens = new Tokens(`${state}/tokens`);
// A token that is plainly no secret.
const secret = tokens.create({ name: "Grace", role: "approver", owners: [] });
renameSync(`${tokens.folder}/${sha256(secret)}`, `${tokens.folder}/${sha256(SERVED.token)}`);
const service = await startService(based, SERVED.options);
const client = await connect({ url: service.url, token: SERVED.token });
await client.approve((await client.run(SERVED.request)).approvalId);
assert.equal((await client.run(SERVED.request)).stdout, "served\n");
await client.close();
await service.close();

const store = await openStore(state);
await fixGateIdentity(store, { id: "5a11f0e7-0000-4000-8000-000000000002", name: "frozen" });
await keepUnshipped(store);
await store.database.close();
