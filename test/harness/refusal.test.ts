import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { MAX_JOBS_PER_WORKSPACE, MAX_QUEUED_PER_OWNER } from "../../src/machine/refusal.js";
import { identities, processesWith, scratch, scriptValue, uniqueMarker } from "../support/index.js";
import { recordsOf, rowsOf, storyOf } from "./journal.js";
import { HIGH_DESCRIPTOR, HOLD, startPeer } from "./peer.js";
import { traced } from "./trace.js";

const CODES = [
  "policy-denied",
  "approval-required",
  "approval-denied",
  "occupied-unqualified",
  "host-native-unqualified",
  "backend-unavailable",
  "policy-untrusted",
  "policy-changed",
  "cwd-unusable",
  "cancelled",
  "queue-full",
  "too-many-jobs",
];

/** Each case opens its own gate, so opening and closing are traced too. The peer has cached the probe and the self-test. */
const refusals = (peerPid) => `${HOLD}
  hold(${peerPid});
  const allow = { default: "allow" };
  const touch = { argv: ["touch", "ran"] };
  const cases = {
    "policy-denied": [{ default: "deny" }, (gate) => gate.run(touch)],
    "approval-required": [{ default: "ask" }, (gate) => gate.run(touch)],
    "approval-denied": [{ default: "ask" }, async (gate) => {
      await gate.deny((await gate.run(touch)).approvalId);
      return gate.run(touch);
    }],
    "occupied-unqualified": [allow, (gate) => gate.run({ ...touch, owner: "busy" })],
    "host-native-unqualified": [allow, (gate) => gate.run({ ...touch, target: "host" })],
    "backend-unavailable": [{ ...allow, sandbox: { backend: "container" } }, (gate) => gate.run(touch)],
    "policy-untrusted": [undefined, (gate) => gate.run(touch)],
    "policy-changed": [outside + "/named.toml", (gate) => {
      fs.appendFileSync(outside + "/named.toml", "# edited");
      return gate.run(touch);
    }],
    "cwd-unusable": [allow, (gate) => gate.run({ ...touch, cwd: folder })],
    cancelled: [allow, (gate) => gate.run({ ...touch, signal: AbortSignal.abort() })],
    "queue-full": [allow, (gate) => {
      const queue = () => gate.run({ ...touch, owner: "busy", wait: true });
      return Promise.race(Array.from({ length: ${MAX_QUEUED_PER_OWNER + 1} }, queue));
    }],
    // Rows stand in for the running jobs, each of which would cost a Node process.
    "too-many-jobs": [allow, async (gate) => {
      const { database, jobs } = await (await import(dist + "store/store.js")).openStore(state);
      await database.locked("NORMAL", () => {
        for (let job = 0; job < ${MAX_JOBS_PER_WORKSPACE}; job++)
          jobs.add({ id: "job-" + job, workspace, owner: null, description: {}, stdin: 0 });
      });
      await database.close();
      return gate.run({ ...touch, background: true });
    }],
    control: [allow, (gate) => gate.run({ argv: ["touch", "control"] })],
  };
  const results = {};
  for (const [name, [policy, request]] of Object.entries(cases)) {
    mark(name);
    const gate = await openGate({ workspace, state, policy });
    results[name] = await request(gate);
    await gate.close();
  }
  print(results);`;

/** Says which of the peer's things it can reach. `ls` is a child, so its own descriptors are not listed. */
const reach = ({ pid, folder }) => `
  ls /proc/$$/fd
  cat ${folder}/secret >/dev/null && echo file
  ls ${folder} >/dev/null && echo folder
  node -e 'net.connect(process.argv[1]).on("connect", () => console.log("socket")).resume()' ${folder}/socket
  kill -USR2 ${pid} && echo process
  echo done`;

describe.each(identities)("beside a peer of the same UID, as $name", (identity) => {
  test("no refusal starts a process or leaves more than its record", { timeout: 120_000 }, async () => {
    const [where, marker] = [scratch(identity), uniqueMarker()];
    where.write("sallyport.toml", 'default = "allow"\n');
    where.write(join(where.outside, "named.toml"), 'default = "allow"\n');
    const peer = await startPeer(where, marker);
    const before = peer.snapshot();

    const { value: results, effects } = await traced(where, refusals(peer.pid));

    const records = recordsOf(where.state);
    for (const code of CODES) {
      expect(results[code]).toMatchObject({ status: "refused", code, backend: null });
      expect(effects[code], code).toEqual([]);
      expect(storyOf(records, results[code].id)).toEqual([code]);
    }
    expect(results.control).toMatchObject({ status: "exited", exitCode: 0 });
    expect(effects.control).toEqual(expect.arrayContaining(["clone", "execve", "mount"]));
    expect(peer.snapshot()).toEqual(before);
    expect(await peer.stop()).toEqual({ touches: [], occupant: "killed" });
    expect(leftBehind(where, marker)).toEqual(["control", "sallyport.toml"]);
  });

  test("an admitted command inherits and reaches nothing of the peer's", { timeout: 60_000 }, async () => {
    const [where, marker] = [scratch(identity), uniqueMarker()];
    const peer = await startPeer(where, marker);
    const before = peer.snapshot();
    const { result, descriptors } = await scriptValue(
      where,
      `${HOLD}
      hold(${peer.pid});
      async function once() {
        const gate = await openGate({ workspace, state });
        const result = await gate.run({ argv: ["bash", "-c", ${JSON.stringify(reach(peer))}] });
        await gate.close();
        return result;
      }
      // Node opens some descriptors at first use and keeps them, so the count starts after one run.
      const result = await once();
      const count = () => fs.readdirSync("/proc/self/fd").length;
      const descriptors = [count()];
      for (let round = 0; round < 5; round++) await once();
      // The handles on an emptied sandbox close just after its result.
      for (const deadline = Date.now() + 15000; count() > descriptors[0] && Date.now() < deadline; )
        await new Promise((resolve) => setTimeout(resolve, 5));
      descriptors.push(count());
      print({ result, descriptors });`,
    );

    expect(result).toMatchObject({ status: "exited", stdout: "0\n1\n2\ndone\n" });
    expect(result.stderr).toContain(`connect ENOENT ${peer.folder}/socket`);
    expect(descriptors[1]).toBeLessThanOrEqual(descriptors[0]);
    expect(peer.snapshot()).toEqual(before);
    expect(await peer.stop()).toEqual({ touches: [], occupant: "killed" });
    expect(leftBehind(where, marker)).toEqual([]);
  });

  test("control: unconfined, the same command inherits and reaches it all", { timeout: 60_000 }, async () => {
    const where = scratch(identity);
    const peer = await startPeer(where, uniqueMarker());
    const { held, lines } = await scriptValue(
      where,
      `${HOLD}
      import { execFileSync } from "node:child_process";
      const held = Object.values(hold(${peer.pid})).map(String);
      print({ held, lines: String(execFileSync("bash", ["-c", ${JSON.stringify(reach(peer))}])).split("\\n") });`,
    );

    expect(held).toContain(String(HIGH_DESCRIPTOR));
    expect(lines).toEqual(expect.arrayContaining([...held, "file", "folder", "socket", "process"]));
    expect((await peer.stop()).touches.sort()).toEqual(["connection", "signal"]);
  });
});

/** Processes, rows, leases and files that are still there. */
function leftBehind({ state, workspace, home }, marker) {
  return [
    ...processesWith(marker),
    ...processesWith(workspace),
    ...rowsOf(state, "entries"),
    ...rowsOf(state, "queue"),
    ...rowsOf(state, "owners").filter(({ instance }) => instance !== null),
    ...[join(state, "leases"), home, workspace].flatMap((folder) => readdirSync(folder).sort()),
  ];
}
