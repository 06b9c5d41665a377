// One Kubernetes node with its control plane and DNS, in namespaces that lead nowhere.
import { randomUUID } from "node:crypto";
import { fromConda, privateNode } from "../hosts/node.js";
import { BASE_IMAGE, buildImages } from "./image.js";

export const NODE_NAME = "node";
export const NODE_ADDRESS = "198.51.100.1";
const CONTROL_PLANE = "kubernetes-server=1.34 kubernetes-client=1.34 etcd coredns";

export type Cluster = Awaited<ReturnType<typeof privateCluster>>;

/** Its one node has the shipped image. Programs on the node resolve the cluster's names. */
export async function privateCluster() {
  const node = await privateNode([fromConda("control-plane", CONTROL_PLANE)]);
  const { host, at, write, daemon, until } = node;
  const kubeconfig = `--kubeconfig=${at("kubeconfig")}`;
  const kubectl = (words: readonly string[], input?: object) =>
    host.run(["kubectl", kubeconfig, ...words], input && JSON.stringify(input));
  const succeeds = (...words: string[]) =>
    kubectl(words).then(
      () => true,
      () => false,
    );

  /** Writes NAME.crt and NAME.key. The certificate is its own authority. */
  async function certificate(name: string, altName: string) {
    const [cert, key] = [at(`${name}.crt`), at(`${name}.key`)];
    await host.run([
      ...["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"],
      ...["-subj", `/CN=${name}`, "-addext", `subjectAltName=${altName}`, "-out", cert, "-keyout", key],
    ]);
    return { cert, key };
  }

  async function startControlPlane(): Promise<void> {
    const { cert, key } = await certificate("api", `IP:${NODE_ADDRESS}`);
    const token = randomUUID();
    write("kubeconfig", {
      ...{ apiVersion: "v1", kind: "Config", "current-context": "test" },
      clusters: [
        { name: "test", cluster: { server: `https://${NODE_ADDRESS}:6443`, "certificate-authority": cert } },
      ],
      users: [{ name: "test", user: { token } }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace: "sallyport" } }],
    });
    daemon(["etcd", "--data-dir=/run/etcd", "--log-level=error"]);
    daemon([
      ...["kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", `--advertise-address=${NODE_ADDRESS}`],
      ...[`--tls-cert-file=${cert}`, `--tls-private-key-file=${key}`, "--authorization-mode=RBAC"],
      `--token-auth-file=${write("tokens.csv", `${token},admin,admin,system:masters\n`)}`,
      ...[`--service-account-key-file=${cert}`, `--service-account-signing-key-file=${key}`],
      ...["--service-account-issuer=test", "--service-cluster-ip-range=203.0.113.0/24"],
      // So that only Pod Security can refuse a privileged pod.
      ...["--allow-privileged", "--kubelet-preferred-address-types=InternalIP"],
    ]);
    await until(() => succeeds("get", "--raw=/readyz"), 1000);
    const alone = [kubeconfig, "--leader-elect=false", "--secure-port=0"];
    daemon(["kube-scheduler", ...alone]);
    daemon([
      "kube-controller-manager",
      ...alone,
      `--root-ca-file=${cert}`,
      `--service-account-private-key-file=${key}`,
    ]);
    const zone = `cluster.local {\n kubernetes {\n kubeconfig ${at("kubeconfig")} test\n }\n}\n`;
    daemon(["coredns", "-conf", write("Corefile", zone)]);
    const resolver = write("resolv.conf", "nameserver 127.0.0.1\nsearch cluster.local\noptions ndots:5\n");
    await host.run(["cp", "--remove-destination", resolver, "/etc/resolv.conf"]);
  }

  try {
    await buildImages(at("images.tar"));
    await host.run(["ip", "address", "add", `${NODE_ADDRESS}/32`, "dev", "lo"]);
    await Promise.all([node.startRuntime(at("images.tar"), BASE_IMAGE), startControlPlane()]);
    node.startKubelet(
      {
        // For `kubectl exec` and `logs`. The API server has no certificate to show.
        authentication: { webhook: { enabled: false }, anonymous: { enabled: true } },
        // A changed Secret reaches a pod this often. The default is a minute.
        syncFrequency: "5s",
      },
      [kubeconfig, `--hostname-override=${NODE_NAME}`, `--node-ip=${NODE_ADDRESS}`],
    );
    await until(() => succeeds("wait", "--for=condition=Ready", `node/${NODE_NAME}`), 1000);
  } catch (error) {
    await node.remove();
    throw error;
  }

  return { ...node, kubectl, certificate };
}
