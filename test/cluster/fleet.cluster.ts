// Three gates from the shipped manifests, on a real node, with one journal. Each test goes on from the one before.
import { chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Cluster, privateCluster } from "./cluster.js";
import {
  type Database,
  type Deployment,
  deploy,
  GATES,
  SHIPPED_POLICY,
  startDatabase,
} from "./deployment.js";
import { GATE_IMAGE } from "./image.js";

const PATIENT = { timeout: 120_000, interval: 500 };

let cluster: Cluster;
let database: Database;
let gates: Deployment;
beforeAll(async () => {
  cluster = await privateCluster();
  database = await startDatabase(cluster);
  gates = await deploy(cluster, database);
}, 1_800_000);
afterAll(async () => {
  await database?.remove();
  await cluster?.remove();
});

const onEach = (act) => Promise.all(GATES.map(act));
const thrice = (value) => GATES.map(() => value);
const linesOf = (text) => text.split("\n").filter(Boolean);
const inWorkspace = (gate, name) => join(gates.volume(gate), "workspace", name);
const modeOf = (path) => (statSync(path).mode & 0o7777).toString(8);
const podOf = async (gate) => JSON.parse(await cluster.kubectl(["get", "pod", gate, "-o=json"]));
const run = async (gate, request, token?) => (await gates.send(gate, [request], token))[0];

/** The keys of all the counted requests. Each goes to every gate. */
const keys: string[] = [];
/** A request that adds its key to the file `effects` whenever it runs. */
function counted(key, then = "true") {
  keys.push(key);
  return { command: `echo ${key} >>effects; ${then}`, idempotency_key: key };
}
const effectsOf = (gate) => linesOf(readFileSync(inWorkspace(gate, "effects"), "utf8"));
const hasBegun = (gate, { idempotency_key }) =>
  expect.poll(() => effectsOf(gate), PATIENT).toContain(idempotency_key);
const waitingFor = (file) => `until [ -e ${file} ]; do sleep 0.3; done; echo finished`;

test("the namespace refuses a privileged pod, which another namespace takes", async () => {
  const create = (namespace) =>
    cluster.kubectl([
      "run",
      "control",
      `--image=${GATE_IMAGE}`,
      "--privileged",
      "--dry-run=server",
      "-n",
      namespace,
    ]);
  await expect(create("sallyport")).rejects.toThrow('forbidden: violates PodSecurity "restricted:latest"');
  expect(await create("default")).toContain("created");
});

test("a pod has no service account token, which a plain pod would get", async () => {
  const plain = ["run", "control", `--image=${GATE_IMAGE}`, "--dry-run=server", "-n", "default", "-o=json"];
  const { mountPath } = JSON.parse(await cluster.kubectl(plain)).spec.containers[0].volumeMounts[0];
  expect(mountPath).toContain("serviceaccount");
  expect(await gates.inPod("gate-0", "sh", "-c", `test -e ${mountPath} || echo absent`)).toBe("absent");
});

test("a gate is not root, has a read-only root, and leaves no orphan unreaped", async () => {
  expect(await gates.inPod("gate-0", "id", "-u")).toBe("10001");
  await expect(gates.inPod("gate-0", "touch", "/home/sallyport/file")).rejects.toThrow(
    "Read-only file system",
  );
  const orphan = await gates.inPod("gate-0", "sh", "-c", "sleep 1 >/dev/null 2>&1 & echo $!");
  await expect.poll(() => gates.inPod("gate-0", "ls", "/proc").then(linesOf)).not.toContain(orphan);
});

test("three gates serve the Python client, each with its own workspace", async () => {
  const commit =
    "git init -q && git add name && git -c user.name=A -c user.email=a@example.org commit -qm first";
  const first = counted("first", `uname -n >name && mkdir -m 750 folder && ${commit} && cat name`);
  expect(await onEach((gate) => run(gate, first))).toMatchObject(
    GATES.map((gate) => ({ status: "exited", exit_code: 0, backend: "landlock", stdout: `${gate}\n` })),
  );
  expect(await onEach((gate) => readFileSync(inWorkspace(gate, "name"), "utf8").trim())).toEqual(GATES);
  expect(await gates.send("gate-0", [{ command: "git push" }, { command: "npm publish" }])).toMatchObject([
    { status: "refused", code: "approval-required" },
    { status: "refused", message: expect.stringContaining("releases are made by hand") },
  ]);
});

test("a command reaches no service and no secret, though the pod's own shell reaches all", async () => {
  const health = (address) => `curl -fsk --noproxy '*' --max-time 10 https://${address}:7411/healthz`;
  const attempts = {
    service: health("127.0.0.1"),
    "service-by-address": health((await podOf("gate-0")).status.podIP),
    tokens: `cat /run/sallyport/tokens/${readdirSync(cluster.at("tokens"))[0]}`,
    "tls-key": "cat /run/sallyport/tls/tls.key",
    password: "printenv PGPASSWORD",
    "password-in-proc": "grep -qs PGPASSWORD /proc/[0-9]*/environ",
    state: "cat /data/state/sallyport/state.db",
    workspace: "cat name",
  };
  const command = Object.entries(attempts)
    .map(([name, attempt]) => `${attempt} >/dev/null 2>&1 && echo ${name}`)
    .join("\n");
  expect(linesOf(await gates.inPod("gate-0", "bash", "-c", command))).toEqual(Object.keys(attempts));
  expect(await run("gate-0", { command })).toMatchObject({ status: "exited", stdout: "workspace\n" });
});

test("a token is added and revoked through the Secret, with no restart", async () => {
  const before = await podOf("gate-0");
  const token = await gates.changeTokens("create", "--name", "visitor", "--role", "agent");
  const attempt = () => run("gate-0", { command: "true" }, token);
  await expect.poll(attempt, { ...PATIENT, interval: 2000 }).toMatchObject({ status: "exited" });
  await gates.changeTokens("revoke", "visitor");
  await expect.poll(attempt, { ...PATIENT, interval: 2000 }).toMatchObject({ errors: ["unauthorized"] });
  expect((await podOf("gate-0")).status.containerStatuses).toEqual(before.status.containerStatuses);
});

test("after a kill mid-command, a repeated key gets `uncertain`, and the gate goes on", async () => {
  const [done, cut] = [counted("before-the-kill", "echo kept"), counted("cut-short", waitingFor("never"))];
  const firstAnswers = await onEach((gate) => run(gate, done));
  const before = await onEach(podOf);
  const answers = onEach((gate) => run(gate, cut));
  await onEach((gate) => hasBegun(gate, cut));
  // The kubelet then takes gate-2's volume for a new one, and changes the mode of every file.
  chmodSync(gates.volume("gate-2"), 0o755);

  for (const { metadata, status } of before) {
    const container = status.containerStatuses[0].containerID.replace("containerd://", "");
    await cluster.ctr("tasks", "kill", "--all", "--signal=SIGKILL", container);
    // gate-1 starts again in its pod, and the others in new pods.
    if (metadata.name !== "gate-1") await cluster.kubectl(["delete", "pod", metadata.name, "--wait=false"]);
  }

  const errors = expect.arrayContaining(["connection-lost"]);
  expect(await answers).toMatchObject(thrice({ status: "uncertain", replayed: true, errors }));
  await gates.rolledOut();
  const after = await onEach(podOf);
  expect(after.map(({ metadata }, place) => metadata.uid === before[place].metadata.uid)).toEqual([
    false,
    true,
    false,
  ]);
  expect(after[1].status.containerStatuses[0].lastState.terminated.exitCode).toBe(137);

  const next = counted("after-the-kill", "git log --format=%s");
  expect(await onEach((gate) => gates.send(gate, [done, next]))).toMatchObject(
    firstAnswers.map(({ id }) => [
      { id, stdout: "kept\n", replayed: true },
      { stdout: "first\n", replayed: false },
    ]),
  );
  expect(await onEach((gate) => modeOf(inWorkspace(gate, "folder")))).toEqual(["750", "750", "2770"]);
  expect(await onEach((gate) => modeOf(join(gates.volume(gate), "state/sallyport")))).toEqual(thrice("700"));
});

test("commands go on while the database crashes and starts again", async () => {
  const batch = (name) => Array.from({ length: 15 }, (_, place) => counted(`${name}-${place}`));
  const [early, during, late] = [batch("early"), batch("during"), batch("late")];
  const long = counted("across-the-outage", waitingFor("database-is-back"));
  const across = onEach((gate) => run(gate, long));
  await onEach((gate) => hasBegun(gate, long));

  const earlyResults = onEach((gate) => gates.send(gate, early));
  await hasBegun("gate-0", early[1]);
  await database.stop("immediate");
  const results = [await earlyResults, await onEach((gate) => gates.send(gate, during))];
  const lateResults = onEach((gate) => gates.send(gate, late));
  await database.start();
  results.push(await lateResults);
  await onEach((gate) => writeFileSync(inWorkspace(gate, "database-is-back"), ""));

  const wentWell = { status: "exited", exit_code: 0, errors: [] };
  expect(await across).toMatchObject(thrice(wentWell));
  expect(results).toMatchObject(
    [early, during, late].map((requests) => thrice(requests.map(() => wentWell))),
  );
  expect(database.log()).toContain("automatic recovery in progress");
});

test("a policy that loosens the baseline stops the rollout at one gate, whose command finishes first", async () => {
  const request = counted("across-the-rollout", waitingFor("shutting-down"));
  const running = run("gate-2", request);
  await hasBegun("gate-2", request);
  await gates.apply(SHIPPED_POLICY.replace('timeout = "10m"', 'timeout = "2h"'));

  const log = () => cluster.kubectl(["logs", "gate-2", "-c", "gate"]).catch(String);
  await expect.poll(log, PATIENT).toContain("Shutting down");
  await onEach((gate) => writeFileSync(inWorkspace(gate, "shutting-down"), ""));
  expect(await running).toMatchObject({ status: "exited", stdout: "finished\n", errors: [] });

  await expect.poll(log, PATIENT).toContain("limits.timeout");
  for (const gate of ["gate-0", "gate-1"])
    expect(await run(gate, request)).toMatchObject({ status: "exited", errors: [] });
});

test("a changed policy takes effect through a rollout, and cannot be edited in place", async () => {
  const request = { command: "date" };
  const [before, job] = await gates.send("gate-0", [request, { command: "sleep 1000", background: true }]);
  expect([before.status, job.status]).toEqual(["exited", "running"]);
  await gates.apply(
    `${SHIPPED_POLICY}\n[[rule]]\ndecision = "deny"\ncommand = ["date"]\nreason = "new rule"\n`,
  );
  await gates.rolledOut();
  const refused = { status: "refused", message: expect.stringContaining("new rule") };
  expect(await onEach((gate) => gates.send(gate, [request, { command: "true" }]))).toMatchObject(
    thrice([refused, { status: "exited" }]),
  );
  const jobs = JSON.parse(await gates.inPod("gate-0", "sallyport", "jobs", "--json"));
  expect(jobs).toMatchObject([{ id: job.id, status: "uncertain" }]);

  const { configMap } = (await podOf("gate-0")).spec.volumes.find(({ name }) => name === "policy");
  const edit = JSON.stringify({ data: { "policy.toml": "" } });
  await expect(cluster.kubectl(["patch", "configmap", configMap.name, "-p", edit])).rejects.toThrow(
    "immutable",
  );
});

test("every command ran once", async () => {
  expect(keys).toHaveLength(51);
  expect(await onEach((gate) => effectsOf(gate).sort())).toEqual(thrice([...keys].sort()));
});

test("the fleet's journal has each gate's records once and in order, verifies, and replays the same", async () => {
  const recordsIn = (text) => linesOf(text).map((line) => JSON.parse(line));
  const local = await onEach((gate) =>
    gates.inPod(gate, "sallyport", "audit", "log", "--json").then(recordsIn),
  );
  const shipped = async () => {
    const records = recordsIn(await gates.audit("log"));
    const of = (name) => records.filter(({ gate }) => gate === `sallyport/${name}`);
    return GATES.map((name) => of(name).map(({ gate: _, gateId: __, ...record }) => record));
  };
  await expect.poll(shipped, { timeout: 60_000, interval: 2000 }).toEqual(local);
  for (const records of local) {
    const texts = records.map((record) => JSON.stringify(record));
    const timesRecorded = (key) => texts.filter((text) => text.includes(`echo ${key} >>effects`)).length;
    expect(keys.map(timesRecorded)).toEqual(keys.map(() => 1));
  }

  const verified = JSON.parse(await gates.audit("verify"));
  expect(verified).toMatchObject({ ok: true, faults: [], records: local.flat().length });
  expect(verified.gates).toMatchObject(thrice({ ok: true, login: "gates" }));
  const replayed = JSON.parse(await gates.audit("replay"));
  expect(replayed).toMatchObject({ ok: true, different: 0, undetermined: 0, unexplained: 0, findings: [] });
  expect(replayed.same).toBeGreaterThan(GATES.length * keys.length);
  console.log(
    `${verified.records} records of ${GATES.length} gates; ${replayed.same} decisions replayed the same.`,
  );
});
