import { execFileSync } from "node:child_process";
import { openSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { pinPolicy, trustPolicy } from "../../src/operator/pin.js";
import { BUILT_IN_POLICY } from "../../src/policy/built-in.js";
import { PolicyInForce } from "../../src/store/policy-in-force.js";
import { ALLOW, DENY, scratch } from "../operator/scratch.js";

// The real calls, watched. Two tests replace one, for what this file system cannot be made to do.
vi.mock("node:fs", async (original) => {
  const fs = await original();
  return {
    ...fs,
    openSync: vi.fn(fs.openSync),
    readFileSync: vi.fn(fs.readFileSync),
    statSync: vi.fn(fs.statSync),
  };
});
afterEach(() => {
  vi.resetAllMocks();
  vi.useRealTimers();
});

const SAME_SIZE = 'default = "ask" \n';
const pastTheTick = () => sleep(80);

async function pinned() {
  const place = scratch();
  writeFileSync(place.path, DENY);
  utimesSync(place.path, 1000, 1000);
  const inForce = new PolicyInForce(await pinPolicy({ ...place, policy: place.path }), place.state);
  return { ...place, inForce };
}

test("a file that appears later does not affect an open gate", async () => {
  const place = scratch();
  const inForce = new PolicyInForce(await pinPolicy(place), place.state);
  writeFileSync(place.path, DENY);
  await trustPolicy(place);
  expect(inForce.sourcePath).toBeNull();
  expect(inForce.current()).toMatchObject({ policy: BUILT_IN_POLICY, standing: "pinned" });
});

test("an untrusted file denies everything, also once it is gone, until it is trusted", async () => {
  const place = scratch();
  writeFileSync(place.path, ALLOW);
  const inForce = new PolicyInForce(await pinPolicy(place), place.state);
  rmSync(place.path);
  expect(inForce.sourcePath).toBe(place.path);
  expect(inForce.current()).toMatchObject({
    standing: "untrusted",
    policy: { default: "deny", rules: [], sandbox: { write: [] } },
  });
  writeFileSync(place.path, ALLOW);
  await pastTheTick();
  expect(inForce.current().standing).toBe("untrusted");
  await trustPolicy(place);
  await pastTheTick();
  expect(inForce.current()).toMatchObject({ standing: "pinned", policy: { default: "allow" } });
});

test("nothing is opened while nothing changes", async () => {
  const { inForce } = await pinned();
  await pastTheTick();
  const first = inForce.current();
  expect(openSync).toHaveBeenCalled();
  vi.clearAllMocks();
  expect(inForce.current()).toBe(first);
  expect([statSync, openSync, readFileSync].map((call) => call.mock.calls.length)).toEqual([2, 0, 0]);
});

test.each([
  [
    "an edit that keeps size and mtime",
    (path) => {
      writeFileSync(path, SAME_SIZE);
      utimesSync(path, 1000, 1000);
    },
  ],
  ["removal", (path) => rmSync(path)],
  [
    "a FIFO in its place",
    (path) => {
      rmSync(path);
      execFileSync("mkfifo", [path]);
    },
  ],
])("%s is a change, until the pinned bytes are back", async (_what, change) => {
  const { inForce, path } = await pinned();
  await pastTheTick();
  const { policy } = inForce.current();
  change(path);
  await pastTheTick();
  expect(inForce.current()).toMatchObject({ policy, standing: "changed" });
  rmSync(path, { force: true });
  writeFileSync(path, DENY);
  expect(inForce.current().standing).toBe("pinned");
  expect(inForce.current().policy).toBe(policy);
});

test("a new comment needs trust, and then leaves the same policy object", async () => {
  const { inForce, path, state } = await pinned();
  const { policy } = inForce.current();
  writeFileSync(path, `# why\n${DENY}`);
  expect(inForce.current().standing).toBe("changed");
  await trustPolicy({ path, state });
  expect(inForce.current().standing).toBe("pinned");
  expect(inForce.current().policy).toBe(policy);
});

test.each([
  ["10 ms", 5_000_001n, 9],
  ["2 s", 5_000_000n, 1999],
])("a second edit within one tick of %s is seen (mocked times)", async (_tick, ctimeMs, laterMs) => {
  const { inForce, path } = await pinned();
  const frozen = Object.assign(statSync(path, { bigint: true }), { ctimeMs, ctimeNs: ctimeMs * 1_000_000n });
  const plain = statSync(path);
  statSync.mockImplementation((_path, options) => (options?.bigint ? frozen : plain));
  vi.setSystemTime(Number(ctimeMs) + laterMs);
  expect(inForce.current().standing).toBe("pinned");
  writeFileSync(path, SAME_SIZE);
  expect(inForce.current().standing).toBe("changed");
});

test("a read that fails once is not remembered (mocked EMFILE)", async () => {
  const { inForce } = await pinned();
  await pastTheTick();
  openSync.mockImplementationOnce(() => {
    throw new Error("EMFILE");
  });
  expect([inForce.current().standing, inForce.current().standing]).toEqual(["changed", "pinned"]);
});
