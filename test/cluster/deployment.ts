// Deploys the shipped manifests as docs/kubernetes.md says, with what a cluster would bring: disks and a database.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { root as checkout, read } from "../docs/pages.js";
import { PASSWORD, startPostgres } from "../support/postgres.js";
import { type Cluster, NODE_ADDRESS, NODE_NAME } from "./cluster.js";
import { GATE_IMAGE } from "./image.js";

export const GATES = ["gate-0", "gate-1", "gate-2"];
export const SHIPPED_POLICY = read("deploy/gates/policy.toml");

const OVERLAY = {
  resources: ["../deploy/gates"],
  components: ["../deploy/ship-journal"],
  images: [{ name: "sallyport", newName: GATE_IMAGE.split(":")[0], newTag: GATE_IMAGE.split(":")[1] }],
  replicas: [{ name: "gate", count: GATES.length }],
};

export type Database = Awaited<ReturnType<typeof startPostgres>>;
export type Deployment = Awaited<ReturnType<typeof deploy>>;

/** On the node, where the pods can reach it. */
export function startDatabase({ host }: Cluster): Promise<Database> {
  return startPostgres({ host: NODE_ADDRESS, port: 5432, prefix: host.network, settings: { fsync: "on" } });
}

export async function deploy(cluster: Cluster, database: Database) {
  const { host, at, write, kubectl } = cluster;
  const python = execFileSync(
    "bash",
    ["scripts/python-tools.sh", "python", "-c", "import sys; print(sys.executable)"],
    { cwd: checkout, encoding: "utf8" },
  ).trim();
  const sallyport = (...words: string[]) =>
    host.run(["node", join(host.installed, "dist/bundle/cli/main.js"), ...words]);
  const volume = (gate: string): string => at(`volumes/${gate}`);

  async function secret(kind: string, name: string, ...sources: string[]): Promise<void> {
    const made = await kubectl(["create", "secret", kind, name, ...sources, "--dry-run=client", "-o=json"]);
    await kubectl(["apply", "-f", "-"], JSON.parse(made));
  }

  /** Runs `sallyport token`, and gives the gates the folder as it then is. */
  async function changeTokens(...words: string[]): Promise<string> {
    const printed = await sallyport("token", ...words, "--tokens", at("tokens"));
    await secret("generic", "tokens", `--from-file=${at("tokens")}`);
    return printed;
  }

  /** With no `policy`, the shipped one applies. */
  function apply(policy?: string): Promise<string> {
    const own = { name: "policy", behavior: "merge", files: ["policy.toml"], options: { immutable: true } };
    if (policy !== undefined) write("overlay/policy.toml", policy);
    write("overlay/kustomization.yaml", {
      ...OVERLAY,
      configMapGenerator: policy === undefined ? [] : [own],
    });
    return kubectl(["apply", "--warnings-as-errors", "-k", at("overlay")]);
  }

  async function rolledOut(): Promise<void> {
    await kubectl(["rollout", "status", "statefulset/gate", "--timeout=180s"]).catch(async (error) => {
      const accounts = [["get", "events"], ...GATES.map((gate) => ["logs", gate, "--all-containers"])];
      const said = await Promise.all(accounts.map((words) => kubectl(words).catch(String)));
      throw new Error([error.message, ...said].join("\n\n"));
    });
    // A pod's name follows its readiness.
    for (const gate of GATES)
      await cluster.until(async () => {
        const address = await kubectl(["get", "pod", gate, "-o=jsonpath={.status.podIP}"]);
        return (await host.run(["getent", "hosts", nameOf(gate)]).catch(String)).startsWith(`${address} `);
      }, 500);
  }

  const journal = await database.createDatabase();
  await sallyport("audit", "setup", "--to", journal.url());
  await database.createLogin("gates", "IN ROLE sallyport_writer");
  await database.createLogin("auditor", "IN ROLE sallyport_reader");

  for (const gate of GATES) mkdirSync(volume(gate), { recursive: true });
  await kubectl(["apply", "-f", "-"], {
    ...{ apiVersion: "v1", kind: "List" },
    items: GATES.map((gate) => localVolume(gate, volume(gate))),
  });

  cpSync(join(checkout, "deploy"), at("deploy"), { recursive: true });
  mkdirSync(at("overlay"));
  await apply();
  const tls = await cluster.certificate("gates", `DNS:${nameOf("*")}`);
  await secret("tls", "tls", `--cert=${tls.cert}`, `--key=${tls.key}`);
  const url = journal.url("gates").replace(`:${PASSWORD}`, "");
  await secret("generic", "journal", `--from-literal=url=${url}`, `--from-literal=password=${PASSWORD}`);
  const agentToken = await changeTokens("create", "--name", "agents", "--role", "agent");
  await rolledOut();

  /** Sends requests in turn through the Python client. Their fields, and the results', are in snake case. */
  async function send(gate: string, requests: readonly object[], token = agentToken) {
    const program = [python, "-B", join(checkout, "test/cluster/client.py")];
    const printed = await host.run(
      [
        "env",
        `PYTHONPATH=${join(checkout, "python/src")}`,
        ...program,
        `https://${nameOf(gate)}:7411`,
        tls.cert,
        token,
      ],
      requests.map((request) => `${JSON.stringify({ owner: "agent", ...request })}\n`).join(""),
    );
    return printed.split("\n").map((line) => JSON.parse(line));
  }

  return {
    ...{ apply, rolledOut, changeTokens, send, volume },
    /** Outside the sandbox, as an operator would. */
    inPod: (gate: string, ...argv: string[]) => kubectl(["exec", gate, "-c", "gate", "--", ...argv]),
    /** What `sallyport audit` prints about the whole fleet, as JSON. It must exit with 0. */
    audit: (verb: string) => sallyport("audit", verb, "--from", journal.url("auditor"), "--json"),
  };
}

function nameOf(gate: string): string {
  return `${gate}.gates.sallyport.svc`;
}

/** Not a `hostPath`, to which the kubelet would not apply `fsGroup`. */
function localVolume(gate: string, path: string): object {
  const onNode = { key: "kubernetes.io/hostname", operator: "In", values: [NODE_NAME] };
  const spec = {
    ...{ capacity: { storage: "20Gi" }, accessModes: ["ReadWriteOnce"], local: { path } },
    claimRef: { namespace: "sallyport", name: `data-${gate}` },
    nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [onNode] }] } },
  };
  return { apiVersion: "v1", kind: "PersistentVolume", metadata: { name: gate }, spec };
}
