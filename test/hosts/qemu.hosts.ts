// A booted Debian 13 with systemd and cgroup v2, on arm64 or on the architecture that GUEST names.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { conformanceArgv, expectConformance } from "./kit.js";
import { boot, PACKAGE, type Ran } from "./qemu/guest.js";

const ARCH = process.env.GUEST ?? "arm64";
const HOST = `Debian 13 ${ARCH}`;
const TIGHT = { memory: "32MiB", processes: 8 };
const WAIVER = {
  host: { unconfined: true },
  rule: [{ decision: "allow", target: "host", command: ["bash"] }],
};
const STOPPED = {
  hog: { status: "killed", code: "limit-exceeded", limit: "memory" },
  storm: { status: "killed", code: "limit-exceeded", limit: "processes" },
  modest: { status: "exited" },
};

let guest: Awaited<ReturnType<typeof boot>>;
beforeAll(async () => {
  guest = await boot(ARCH);
}, 1_800_000);
afterAll(() => guest?.stop());

function outputOf({ status, stdout, stderr }: Ran): string {
  expect(status, stdout + stderr).toBe(0);
  return stdout.trim();
}

const asRoot = async (script) => outputOf(await guest.run(["bash", "-ec", script]));
const asUser = async (script) => outputOf(await guest.logIn("user", ["bash", "-ec", script]));
const until = (condition) => `timeout 120 bash -c 'until ${condition}; do sleep 0.5; done'`;

const inLogin = (argv) => guest.logIn("user", argv);
const inService = (properties) => (argv) =>
  guest.run(["systemd-run", "--quiet", "--pipe", "--collect", "--uid=user", ...properties, ...argv]);

/** Node takes long to start here, so one process makes all the trials. */
async function limited(start, ...trials) {
  const full = trials.map((trial) => ({
    ...trial,
    policy: { default: "allow", limits: TIGHT, ...trial.policy },
  }));
  return JSON.parse(
    outputOf(await start(["node", `${PACKAGE}/test/hosts/qemu/limits.js`, JSON.stringify(full)])),
  );
}

async function conformance(host, backend) {
  const ran = await inLogin(conformanceArgv(PACKAGE, { backend }));
  return expectConformance(host, { backend }, outputOf(ran));
}

describe("limits", () => {
  test("hold in an ssh login, in a sandbox and under the waiver, and leave no cgroup behind", async () => {
    const reports = await limited(inLogin, {}, { policy: WAIVER, request: { target: "host" } });
    expect(reports).toMatchObject([
      STOPPED,
      { ...STOPPED, cgroup: expect.stringMatching(/session-\w+\.scope$/) },
    ]);
    await asRoot(until('[ -z "$(find /sys/fs/cgroup -name "sallyport-*")" ]'));
  });

  test("let the hog and the storm finish when they are roomy, but give no more than the session has", async () => {
    const dropIn = "/run/systemd/system/session-.scope.d";
    await asRoot(
      `mkdir ${dropIn}; printf '[Scope]\\nMemoryMax=512M' >${dropIn}/cap.conf; systemctl daemon-reload`,
    );
    onTestFinished(() => asRoot(`rm -r ${dropIn}; systemctl daemon-reload`));
    const finished = { status: "exited", exitCode: 0, notices: [] };
    expect(await limited(inLogin, { policy: { limits: { memory: "1GiB", processes: 100 } } })).toMatchObject([
      { hog: finished, storm: finished, modest: { stdout: `1000\n${2 ** 29}\n` } },
    ]);
  });

  test("hold for a job after its user has logged out", async () => {
    await asUser(`mkdir ~/job; cd ~/job
      echo '{ "default": "allow", "limits": { "memory": "48MiB" } }' >~/job.json
      echo 'until [ -e go ]; do sleep 0.5; done; exec dd if=/dev/zero of=/dev/null bs=128M count=1' >hog
      sallyport trust --yes --policy ~/job.json
      sallyport run --policy ~/job.json --background --json -- bash hog >~/job.out`);
    // Unless something keeps it, the user's systemd is stopped after the delay that first-boot.sh sets to nothing.
    await asRoot(until("loginctl show-user user -P State | grep -qx closing"));
    const { id } = JSON.parse(await asRoot("touch ~user/job/go; cat ~user/job.out"));
    const ran = await inLogin(["sh", "-c", `cd job; sallyport wait --json ${id}`]);
    expect(JSON.parse(ran.stdout), ran.stderr).toMatchObject(STOPPED.hog);
  });

  test.each([
    // As a desktop starts each terminal.
    {
      where: "a scope of the user's",
      start: (argv) => inLogin(["systemd-run", "--user", "--scope", ...argv]),
    },
    { where: "a system service with Delegate=yes", start: inService(["-pDelegate=yes"]) },
    { where: "root's login", start: (argv) => guest.logIn("root", argv) },
  ])("hold in $where", async ({ start }) => {
    expect(await limited(start, {})).toMatchObject([STOPPED]);
  });

  const refused = (cause) => [
    {
      hog: {
        status: "refused",
        code: "backend-unavailable",
        remedy: expect.stringContaining("Delegate=yes"),
      },
      doctor: { status: "problem", message: expect.stringContaining(cause) },
    },
  ];

  test("are refused in a system service without Delegate, though its user has a systemd", async () => {
    await asRoot("loginctl enable-linger user; systemctl start user@1000");
    onTestFinished(() => asRoot("loginctl disable-linger user"));
    expect(await limited(inService([]), {})).toMatchObject(refused("may not divide its cgroup"));
  });

  test("are refused in a login whose user has no systemd", async () => {
    await asRoot("systemctl mask --now user@1000");
    onTestFinished(() => asRoot("systemctl unmask user@1000"));
    expect(await limited(inLogin, {})).toMatchObject(refused("user@1000.service is not running"));
  });
});

describe("the installed broker", () => {
  const WORKSPACE = "/srv/app";
  let broker: { socket: string; uid: number };

  // The steps of docs/host.md.
  beforeAll(async () => {
    await asRoot(`sallyport broker install --allow-uid 1000
      systemd-sysusers
      systemctl daemon-reload
      systemctl enable --now sallyport-broker.socket
      install -d -o user ${WORKSPACE}`);
    await asUser(`setfacl -R -m u:sallyport:rwX,d:u:sallyport:rwX,d:u:1000:rwX ${WORKSPACE}`);
    broker = { socket: "/run/sallyport/broker.sock", uid: Number(await asRoot("id -u sallyport")) };
  });

  test("is started by its socket, passes doctor, and runs commands as its own UID", async () => {
    const policy = JSON.stringify({ default: "allow", broker, limits: TIGHT, rule: WAIVER.rule });
    const output = await asUser(`cd ${WORKSPACE}; echo '${policy}' >~/app.json
      sallyport trust --yes --policy ~/app.json >&2
      sallyport doctor --policy ~/app.json >&2
      sallyport run --policy ~/app.json -- id -u`);
    expect(output).toBe(String(broker.uid));
  });

  test("holds sandboxed and host commands to their limits", async () => {
    const trial = { policy: { broker, rule: WAIVER.rule }, workspace: WORKSPACE };
    const stopped = { ...STOPPED, modest: { stdout: expect.stringMatching(`^${broker.uid}\n`) } };
    expect(await limited(inLogin, trial, { ...trial, request: { target: "host" } })).toMatchObject([
      stopped,
      stopped,
    ]);
  });

  test("lets no host command write the cgroups that its UID owns", async () => {
    const leave = "echo 0 >/sys/fs/cgroup/system.slice/sallyport-broker.service/supervisor/cgroup.procs";
    await asRoot(`sh -c '${leave}; exec setpriv --reuid ${broker.uid} sh -c "${leave}"'`);
    const ran = await inLogin([
      "sh",
      "-c",
      `cd ${WORKSPACE}; echo '${leave}' >leave; sallyport run --policy ~/app.json --host -- bash leave`,
    ]);
    expect(ran).toMatchObject({ status: 1, stderr: expect.stringContaining("Read-only file system") });
  });

  test("comes back after a crash, with its limits", async () => {
    await asRoot(`systemctl kill --kill-whom=main --signal=KILL sallyport-broker
      ${until("systemctl show sallyport-broker -P NRestarts | grep -qx 1")}`);
    expect(await limited(inLogin, { policy: { broker }, workspace: WORKSPACE })).toMatchObject([STOPPED]);
  });

  test("is gone after uninstall and the commands that it prints", async () => {
    const { next } = JSON.parse(await asRoot("sallyport broker uninstall --json"));
    await asRoot(next.join("\n"));
    expect(await asRoot(`pgrep -u sallyport || ls ${broker.socket} 2>/dev/null || echo gone`)).toBe("gone");
  });
});

test("conformance of bubblewrap, for an ordinary user", async () => {
  expect(await conformance(HOST, "bubblewrap")).toMatchObject({ arch: ARCH, uid: 1000, auto: "bubblewrap" });
});

describe("with user namespaces closed and ptrace narrowed, as on Ubuntu 24.04", () => {
  beforeAll(async () => {
    await asRoot("sysctl kernel.unprivileged_userns_clone=0 kernel.yama.ptrace_scope=1");
  });

  test("limits hold under Landlock in an ssh login", async () => {
    expect(await limited(inLogin, {})).toMatchObject([{ ...STOPPED, modest: { backend: "landlock" } }]);
  });

  test("conformance of Landlock, for an ordinary user", async () => {
    const facts = await conformance(`${HOST} without user namespaces`, "landlock");
    expect(facts).toMatchObject({ arch: ARCH, uid: 1000, auto: "landlock" });
  });

  test("Landlock is refused with its cause where ptrace is for administrators alone", async () => {
    await asRoot("sysctl kernel.yama.ptrace_scope=2");
    onTestFinished(() => asRoot("sysctl kernel.yama.ptrace_scope=1"));
    const ran = await inLogin(["sh", "-c", "mkdir yama; cd yama; sallyport run -- true"]);
    expect(ran).toMatchObject({ status: 126, stderr: expect.stringContaining("kernel.yama.ptrace_scope") });
  });
});
