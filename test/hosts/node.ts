import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { unpacked } from "./debian.js";
import { enclose } from "./enclosure.js";
import { cached } from "./kit.js";

const KUBELET = "kubernetes-node=1.34";
/** The kubelet writes these, so it gets copies, and the machine's stay as they are. */
const SYSCTLS =
  "vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes";
const PREPARE = `mount -t tmpfs tmpfs /var/log
for name in ${SYSCTLS}; do
  copy=$(mktemp -p /run) && cat /proc/sys/$name >$copy && mount --bind $copy /proc/sys/$name
done`;
export const POD_SUBNET = "192.0.2.0/24";

/** The folder of the programs in these conda-forge packages. */
export function fromConda(name: string, packages: string): string {
  const folder = cached(name, packages, (folder) =>
    execFileSync("micromamba", [
      "create",
      "-yq",
      "-p",
      join(folder, "env"),
      "-c",
      "conda-forge",
      ...packages.split(" "),
    ]),
  );
  return join(folder, "env/bin");
}

/** Namespaces for containerd and a kubelet, which the caller starts in that order. `folders` go on PATH. */
export async function privateNode(folders: readonly string[] = []) {
  const programs = unpacked(["containerd", "containernetworking-plugins"]);
  const host = await enclose([join(programs, "usr/bin"), fromConda("kubelet", KUBELET), ...folders]);
  const at = (name: string): string => join(host.root, name);
  const write = (name: string, contents: string | object): string => {
    writeFileSync(at(name), typeof contents === "string" ? contents : JSON.stringify(contents));
    return at(name);
  };
  const ctr = (...words: string[]) => host.run(["ctr", "--namespace", "k8s.io", ...words]);
  const daemons: Promise<string>[] = [];
  const daemon = (argv: readonly string[]): void => {
    const running = host.run(argv);
    running.catch(() => {});
    daemons.push(running);
  };
  /** Fails, with its last words, if a daemon ends first. */
  const until = async (holds: () => boolean | Promise<boolean>, pauseMs = 100): Promise<void> => {
    while (!(await Promise.race([...daemons, holds()]))) await setTimeout(pauseMs);
  };

  /** `pause` names the image in `archive` that holds a pod open. */
  async function startRuntime(archive: string, pause: string): Promise<void> {
    mkdirSync(at("cni"));
    const ipam = { type: "host-local", subnet: POD_SUBNET, routes: [{ dst: "0.0.0.0/0" }] };
    write("cni/pods.conflist", { cniVersion: "0.4.0", name: "pods", plugins: [{ type: "ptp", ipam }] });
    await host.run(["sh", "-ec", PREPARE]);
    // Images are unpacked in memory, which spares a busy disk thousands of files.
    const runtime = `version = 2
      root = "/run/containerd-root"
      [plugins."io.containerd.grpc.v1.cri"]
      sandbox_image = "${pause}"
      restrict_oom_score_adj = true
      cni = { bin_dir = "${join(programs, "usr/lib/cni")}", conf_dir = "${at("cni")}" }`;
    daemon(["containerd", "--config", write("containerd.toml", runtime)]);
    await until(() => ctr("version").then(Boolean, () => false));
    await ctr("images", "import", archive);
  }

  function startKubelet(more: object, flags: readonly string[] = []): void {
    const settings = write("kubelet.json", {
      ...{ apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration" },
      ...{ failSwapOn: false, resolvConf: "" },
      ...{ cgroupsPerQOS: false, enforceNodeAllocatable: [], evictionHard: { "memory.available": "1Mi" } },
      ...{ authentication: { webhook: { enabled: false } }, authorization: { mode: "AlwaysAllow" } },
      // The images must not be collected on a full disk.
      imageGCHighThresholdPercent: 100,
      ...more,
    });
    daemon(["kubelet", `--config=${settings}`, `--root-dir=${at("kubelet")}`, ...flags]);
  }

  async function remove(): Promise<void> {
    const containers = await ctr("containers", "list", "-q").catch(() => "");
    await Promise.allSettled([...daemons, host.remove()]);
    // containerd's name for their parent is fixed. A cgroup that is in use cannot be removed.
    for (const name of [...containers.split("\n"), ""])
      spawnSync("sh", ["-c", 'rmdir /sys/fs/cgroup/k8s.io/"$0" /sys/fs/cgroup/*/k8s.io/"$0"', name]);
  }

  return { host, at, write, ctr, daemon, until, startRuntime, startKubelet, remove };
}
