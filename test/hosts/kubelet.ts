import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { IMAGE, loadableArchive } from "./debian.js";
import { privateNode } from "./node.js";

/** What the `restricted` Pod Security Standard asks for. */
const RESTRICTED = {
  runAsNonRoot: true,
  runAsUser: 1000,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
};

export type Kubelet = Awaited<ReturnType<typeof privateKubelet>>;

/** A kubelet and containerd in namespaces of their own, with no API server. Pods have the package at `installed`. */
export async function privateKubelet(installed: string) {
  const archive = loadableArchive();
  const { host, at, write, ctr, until, startRuntime, startKubelet, remove } = await privateNode();
  try {
    mkdirSync(at("pods"));
    await startRuntime(archive, IMAGE);
    startKubelet({ staticPodPath: at("pods"), enableServer: false });
  } catch (error) {
    await remove();
    throw error;
  }

  /** Runs a program in a new, restricted pod, and gives what it printed. It must succeed. */
  async function inPod(argv: readonly string[]): Promise<string> {
    const folder = mkdtempSync(at("pod-"));
    chmodSync(folder, 0o777);
    // In a file, since Kubernetes expands `$` in a command.
    writeFileSync(join(folder, "argv"), argv.join("\0"));
    const name = basename(folder).toLowerCase();
    const volumes = { [installed]: host.installed, "/run/test": folder };
    const container = {
      ...{ name, image: IMAGE, imagePullPolicy: "Never", securityContext: RESTRICTED },
      command: ["sh", "-c", "xargs -0a argv env -C / >stdout 2>stderr; echo $? >ended; mv ended status"],
      workingDir: "/run/test",
      volumeMounts: Object.keys(volumes).map((mountPath, place) => ({ name: `v${place}`, mountPath })),
    };
    const spec = {
      restartPolicy: "Never",
      containers: [container],
      volumes: Object.values(volumes).map((path, place) => ({ name: `v${place}`, hostPath: { path } })),
    };
    const manifest = write(`pods/${name}.json`, { apiVersion: "v1", kind: "Pod", metadata: { name }, spec });
    await until(() => existsSync(join(folder, "status")));
    rmSync(manifest);
    // Its cgroups go with its last process.
    await until(async () => (await ctr("tasks", "list", "-q")) === "");
    const read = (file: string): string => readFileSync(join(folder, file), "utf8").trim();
    if (read("status") !== "0") throw new Error(`${argv[0]} failed:\n${read("stderr")}`);
    return read("stdout");
  }

  return { inPod, remove };
}
