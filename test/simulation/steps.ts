import { vi } from "vitest";
import { IDLE_MINUTES, POLICIES } from "./policies.js";
import { OWNERS } from "./world.js";

/** Half the time one of a few, so that requests meet. */
const ownerOf = ({ random }) => random.pick(random.chance(50) ? OWNERS.slice(0, 2) : OWNERS);

/** Each kind of step, with how often it is taken. */
export const STEPS = {
  request: [110, request],
  answer: [16, answer],
  stop: [6, stop],
  "trust a policy": [3, (world) => world.trust(world.random.pick(POLICIES))],
  "edit the policy": [1, (world) => world.editPolicy()],
  "kill a host": [2, (_world, host) => host.crash()],
  "kill a holder": [4, killHolder],
  reboot: [1, reboot],
  "fill the disk": [2, fillDisk],
  "fall idle": [1, () => vi.setSystemTime(Date.now() + (IDLE_MINUTES + 1) * 60_000)],
};

function request(world, host) {
  const { random } = world;
  world.run(host, {
    owner: random.chance(8) ? undefined : ownerOf(world),
    argv: [random.weighted({ true: 4, ls: 2, rm: 1 })],
    target: random.chance(10) ? "host" : "sandbox",
    wait: random.chance(40),
    timeoutMs: random.chance(10) ? 50 : undefined,
    signal: random.chance(15) ? AbortSignal.timeout(random.below(300)) : undefined,
  });
}

function answer(world, host) {
  const { random, oracle } = world;
  const open = oracle.all("SELECT id FROM approvals WHERE state != 'denied' ORDER BY rowid");
  if (open.length === 0) return;
  const { id } = random.pick(open);
  const until = random.chance(25) ? new Date(Date.now() + 2000) : undefined;
  if (random.chance(25)) world.call(host, `deny ${id}`, (gate) => gate.deny(id));
  else world.call(host, `approve ${id}`, (gate) => gate.approve(id, { until }));
}

function stop(world, host) {
  const [owner, drain] = [ownerOf(world), world.random.chance(40)];
  world.call(host, `${drain ? "drain" : "stop"} ${owner}`, (gate) => gate.stop(owner, { drain }));
}

function killHolder({ holders, random }) {
  if (holders.size > 0) holders.delete(random.pick([...holders.keys()]));
}

function reboot({ hosts, holders }) {
  for (const host of hosts) host.crash();
  holders.clear();
}

function fillDisk(world) {
  world.isDiskFull = true;
  setTimeout(() => Object.assign(world, { isDiskFull: false }), world.random.below(300));
}
