import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { recordsIn } from "../gate/open.js";
import { brokerUser, lacksUids, operators, sharedScratch, startBroker, stranger } from "../support/broker.js";
import { cliArgv, runProgram, unprivileged } from "../support/index.js";
import { installationFor } from "../support/installation.js";
import { gateAt, HOST_RULE, ID, placeWith, UNQUALIFIED } from "./kit.js";

const { uid } = brokerUser;
const RAN = { status: "exited", exitCode: 0, mode: "host-native", stdout: `${uid}\n` };
const naming = (text) => ({ ...UNQUALIFIED, remedy: expect.stringContaining(text) });
const setfacl = (...words) => execFileSync("setfacl", words);

describe.skipIf(lacksUids).each(operators)("host entry, with $name as operator (needs root)", (operator) => {
  test("runs as the broker's UID, and cannot change the policy or the state, or approve itself", async () => {
    const where = placeWith(operator, (await startBroker()).toml + HOST_RULE);
    const { policy, state, outside } = where;
    const call = gateAt(where);
    const ran = await call("run", ID);
    expect(ran).toMatchObject(RAN);
    expect(ran).not.toHaveProperty("waived");
    expect(recordsIn(state)[0].observation.evidence.host.found).toMatchObject({
      uid,
      guarded: expect.arrayContaining([policy, state].map((path) => ({ path, deep: false }))),
    });

    const asked = { argv: ["true"] };
    const { approvalId } = await call("run", asked);
    const thereAndBack = (path) => `mv ${path} ${path}.old && mv ${path}.old ${path}`;
    const attempts = [
      `: >> ${policy}`,
      `cp ${policy} copy && mv -f copy ${policy}`,
      `chmod 644 ${policy}`,
      ...[policy, outside, state, where.root].map(thereAndBack),
      `: >> ${state}/state.db`,
      `touch ${state}/policies/new`,
      `${cliArgv(where).join(" ")} approve --state ${state} ${approvalId}`,
    ];
    const script = attempts.map((text) => `if { ${text}; } >&2; then echo yes; else echo no; fi; rm -f copy`);
    const argv = ["bash", where.write("try.sh", script.join("\n"))];
    const before = readFileSync(policy, "utf8");
    const version = ["bash", where.write("version.sh", `${cliArgv(where).join(" ")} --version`)];
    expect(await call("run", { target: "host", argv: version }), "the CLI can start").toMatchObject({
      exitCode: 0,
    });
    expect((await call("run", { target: "host", argv })).stdout).toBe("no\n".repeat(attempts.length));
    expect(readFileSync(policy, "utf8")).toBe(before);
    expect(await call("run", asked)).toMatchObject({ code: "approval-required" });

    expect((await runProgram(where, argv)).stdout).toBe("yes\n".repeat(attempts.length));
    expect(await call("run", asked)).toMatchObject({ status: "exited" });
  });

  test("is unqualified for as long as that UID could write a folder above the policy or the state", async () => {
    const broker = await startBroker();
    const base = placeWith(operator, "");
    const policy = base.write(join(base.outside, "inner/policy.toml"), broker.toml + HOST_RULE);
    const call = gateAt({ ...base, policy });
    const openings = {
      mode: (folder) => chmodSync(folder, 0o757),
      owner: (folder) => chownSync(folder, uid, operator.gid),
      group: (folder) => [chownSync(folder, operator.uid, brokerUser.gid), chmodSync(folder, 0o775)],
      userAcl: (folder) => setfacl("-m", `u:${uid}:rwx`, folder),
      groupAcl: (folder) => setfacl("-m", `g:${brokerUser.gid}:rwx`, folder),
    };
    const canWrite = async (folder) =>
      (await runProgram(broker.where, ["test", "-w", folder])).exitCode === 0;
    expect(await call("run", ID)).toMatchObject(RAN);
    for (const folder of [dirname(policy), base.root]) {
      for (const [way, open] of Object.entries(openings)) {
        open(folder);
        expect(await canWrite(folder), way).toBe(true);
        expect.soft(await call("run", ID), `${way} of ${folder}`).toMatchObject(naming(`write ${folder}.`));
        setfacl("-b", folder);
        chownSync(folder, operator.uid, operator.gid);
        chmodSync(folder, 0o755);
      }
      expect(await call("run", ID)).toMatchObject(RAN);
    }

    setfacl("-m", `u:${stranger.uid}:rwx,u:${uid}:r-x`, base.root);
    expect(await call("run", ID)).toMatchObject(RAN);
    chmodSync(base.state, 0o711);
    expect(await call("run", ID)).toMatchObject(naming("no longer private"));
  });

  test("is unqualified while that UID could write a file of Sallyport's code", async () => {
    const where = placeWith(operator, (await startBroker()).toml + HOST_RULE);
    const [{ root }, copy] = [installationFor(operator), join(where.root, "copy")];
    for (const part of ["dist", "package.json"])
      cpSync(join(root, part), join(copy, part), { recursive: true });
    symlinkSync(join(root, "node_modules"), join(copy, "node_modules"));
    const call = gateAt(where, {}, join(copy, "dist/index.js"));
    expect(await call("run", ID)).toMatchObject(RAN);
    const file = join(copy, "dist/machine/qualify.js");
    chmodSync(file, 0o646);
    const result = await call("run", ID);
    expect(result).toMatchObject(naming(file));
    expect(result.message).not.toContain(file);
  });
});

describe.skipIf(lacksUids)("host entry (needs root)", () => {
  const policyFor = (broker, rest = {}) => ({
    broker,
    rule: [{ decision: "allow", target: "host", command: ["id"] }],
    ...rest,
  });
  /** Nothing listens there: a refusal must come before any connection. */
  const absentBroker = (where, id = uid) => ({ socket: join(where.root, "none.sock"), uid: id });

  test("is checked again by the broker, which knows its own groups", async () => {
    const prefix = brokerUser.prefix.map((word) =>
      word.replace("--clear-groups", `--groups=${unprivileged.gid}`),
    );
    const broker = await startBroker({ where: sharedScratch({ ...brokerUser, prefix }, 0o755) });
    const where = placeWith(unprivileged, broker.toml + HOST_RULE);
    const call = gateAt(where);
    const request = { target: "host", argv: ["touch", "ran"] };
    chmodSync(where.outside, 0o775);
    expect(await call("check", request)).toMatchObject({ decision: "allow" });
    expect(await call("run", request)).toMatchObject({
      status: "failed",
      message: expect.stringContaining(`could write ${where.outside}`),
    });
    expect(existsSync(join(where.workspace, "ran"))).toBe(false);
    chmodSync(where.outside, 0o755);
    expect(await call("run", request)).toMatchObject({ exitCode: 0 });
  });

  test.each(["policy", "state"])("is unqualified with the %s in the workspace", async (what) => {
    const where = placeWith(unprivileged, "");
    chmodSync(where.workspace, 0o755);
    const policy = policyFor(absentBroker(where));
    const inside = {
      policy: where.write("policy.json", JSON.stringify(policy)),
      state: join(where.workspace, "s"),
    };
    const call = gateAt(where, { policy, [what]: inside[what] });
    expect(await call("run", ID)).toMatchObject(naming(`${inside[what]} lies in the workspace`));
  });

  test("is unqualified if that UID could swap a link on the way to the state", async () => {
    const where = placeWith(unprivileged, "");
    mkdirSync(where.state, { mode: 0o700 });
    symlinkSync(where.state, join(where.home, "link"));
    where.own();
    const call = gateAt(where, { policy: policyFor(absentBroker(where)), state: join(where.home, "link") });
    expect(await call("check", ID)).toMatchObject({ decision: "allow" });
    chmodSync(where.home, 0o777);
    expect(await call("run", ID)).toMatchObject(naming(where.home));
  });

  test.each([0, unprivileged.uid])("is unqualified under a broker of UID %i, waiver or not", async (id) => {
    const where = placeWith(unprivileged, "");
    const call = gateAt(where, {
      policy: policyFor(absentBroker(where, id), { host: { unconfined: true } }),
    });
    expect(await call("run", ID)).toMatchObject(naming("neither root nor the gate's own"));
  });

  test("needs a host rule: the default and a sandbox rule do not serve", async () => {
    const where = placeWith(unprivileged, "");
    const rest = { default: "allow", rule: [{ decision: "allow", command: ["id"] }] };
    expect(await gateAt(where, { policy: policyFor(absentBroker(where), rest) })("run", ID)).toMatchObject(
      UNQUALIFIED,
    );
  });

  test("works in a workspace shared by ACL, with no HOME, no sight of the broker and no namespaces", async () => {
    const broker = await startBroker();
    const where = placeWith(unprivileged, broker.toml + HOST_RULE);
    const checks = [
      '[ -n "$HOME" ]',
      `kill -0 ${broker.pid}`,
      `[ -S ${broker.socket} ]`,
      "unshare -U true",
      "touch made",
    ];
    const argv = [
      "bash",
      where.write("try.sh", checks.map((text) => `${text} && echo yes || echo no`).join("\n")),
    ];
    chmodSync(where.workspace, 0o700);
    setfacl("-R", "-m", `u:${uid}:rwX,d:u:${uid}:rwX,d:u:${unprivileged.uid}:rwX`, where.workspace);
    expect((await gateAt(where)("run", { target: "host", argv })).stdout).toBe("no\nno\nno\nno\nyes\n");
    expect(await runProgram(where, ["test", "-w", "made"])).toMatchObject({ exitCode: 0 });
    expect((await runProgram(broker.where, argv)).stdout).toBe("yes\n".repeat(checks.length));
  });

  test("doctor checks the broker, the workspace and the host", async () => {
    const broker = await startBroker();
    const where = placeWith(unprivileged, broker.toml + HOST_RULE);
    const call = gateAt(where);
    const statuses = async () =>
      Object.fromEntries((await call("doctor")).map((row) => [row.name, row.status]));
    expect(await statuses()).toMatchObject({ broker: "ok", workspace: "ok", "host-native": "ok" });
    for (const mode of [0o755, 0o700]) {
      chmodSync(where.workspace, mode);
      expect(await statuses()).toMatchObject({ broker: "ok", workspace: "problem" });
    }
    chownSync(where.outside, uid, uid);
    expect(await statuses()).toMatchObject({ "host-native": "unavailable" });
    where.own();
    broker.running.child.kill("SIGTERM");
    await broker.running;
    expect(await statuses()).toMatchObject({ broker: "problem", "host-native": "unavailable" });
  });
});
