import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { copyPackage } from "./kit.js";

/** The first process of the namespaces. It reaps orphans, and ends everything when its input closes. */
const INIT = `
set -e
for folder in /etc /opt /var/lib; do
  mkdir -p "upper$folder" "work$folder"
  mount -t overlay overlay -o "lowerdir=$folder,upperdir=upper$folder,workdir=work$folder" "$folder"
done
mount -t tmpfs -o mode=755 tmpfs /run
mount --make-rshared /
ip link set lo up
echo ready
read -r _`;

export type Enclosure = Awaited<ReturnType<typeof enclose>>;

/**
 * Mount, network and PID namespaces for an engine to run in. Its accounts, settings and sockets stay there:
 * /etc, /opt and /var/lib are overlays, and /run is empty. `folders` go first on PATH.
 */
export async function enclose(folders: readonly string[] = []) {
  if (process.getuid() !== 0) throw new Error("The engines' hosts need root, to make their namespaces.");
  const root = realpathSync(mkdtempSync(join(tmpdir(), "sallyport-host-")));
  chmodSync(root, 0o755);
  const installed = join(root, "sallyport");
  copyPackage(installed);
  const scratch = join(root, "tmp");
  mkdirSync(scratch);
  chmodSync(scratch, 0o1777);

  const path = [...folders, join(process.execPath, ".."), "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"];
  const env = { HOME: root, LANG: "C.UTF-8", PATH: path.join(":") };
  const namespaces = ["--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"];
  const holder = spawn("unshare", [...namespaces, "bash", "-c", INIT], {
    cwd: root,
    env,
    stdio: ["pipe", "pipe", "inherit"],
  });
  const ended = once(holder, "exit");
  const [first] = await Promise.race([once(holder.stdout, "data"), ended]);
  if (String(first) !== "ready\n") throw new Error("The namespaces could not be made.");

  const ns = `/proc/${holder.pid}/ns`;
  const entering = [`--mount=${ns}/mnt`, `--net=${ns}/net`, `--pid=${ns}/pid_for_children`, "--"];
  /** As root, inside. */
  const start = (argv: readonly string[]) => spawn("nsenter", [...entering, ...argv], { env });

  /** Gives what the program printed. It must succeed. */
  async function run(argv: readonly string[], input: string | Buffer = ""): Promise<string> {
    const child = start(argv);
    const said = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const)
      child[name].setEncoding("utf8").on("data", (text) => (said[name] += text));
    child.stdin.on("error", () => {}).end(input);
    const [code, signal] = await once(child, "close");
    if (code !== 0) throw new Error(`${argv[0]} ended with ${signal ?? code}:\n${said.stderr}`);
    return said.stdout.trim();
  }

  async function remove(): Promise<void> {
    holder.stdin.end();
    await ended;
    rmSync(root, { recursive: true, force: true });
    // Cgroups belong to no namespace. An engine is told to make its own under this name.
    const ours = ["/sys/fs/cgroup", "-depth", "-type", "d", "-path", `*/${cgroup}*`];
    execFileSync("find", [...ours, "-ignore_readdir_race", "-delete"]);
  }

  const cgroup = root.slice(root.lastIndexOf("/") + 1);
  /** Goes before an argv that is to share the network alone, and stay a child of ours. */
  const network = ["nsenter", `--net=${ns}/net`, "--"];
  return { root, installed, scratch, cgroup, network, start, run, remove };
}

const USER_ID = 54322;
const FIRST_SUBORDINATE_ID = 200_000;

/** Gives an enclosure its one ordinary user, who has subordinate IDs. The result goes before an argv. */
export async function asUser(host: Enclosure, groups: readonly number[] = []): Promise<string[]> {
  const [home, runtime] = [join(host.root, "home"), `/run/user/${USER_ID}`];
  const script = `
    echo "tester:x:${USER_ID}:${USER_ID}::$1:/bin/sh" >>/etc/passwd
    echo tester:x:${USER_ID}: >>/etc/group
    echo tester:${FIRST_SUBORDINATE_ID}:65536 | tee /etc/subuid >/etc/subgid
    install -d -m 700 -o ${USER_ID} -g ${USER_ID} "$@"`;
  await host.run(["sh", "-ec", script, "sh", home, runtime]);
  return [
    ...["setpriv", `--reuid=${USER_ID}`, `--regid=${USER_ID}`, `--groups=${[USER_ID, ...groups]}`],
    ...["env", `HOME=${home}`, "USER=tester", `XDG_RUNTIME_DIR=${runtime}`],
    // Some cases give the gate another home, and Podman must still find its images.
    ...[`XDG_DATA_HOME=${home}/.local/share`, `XDG_CONFIG_HOME=${home}/.config`],
  ];
}
