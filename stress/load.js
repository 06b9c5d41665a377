import { setTimeout as sleep } from "node:timers/promises";
import { pinIdentity } from "../dist/spawn/linux/processes.js";
import { processes } from "./processes.js";
import { seeded } from "./random.js";
import { fillDisk, freeDisk } from "./site.js";

const CALLS_PER_HOST = 3;
const VICTIMS = { host: 3, keeper: 3, holder: 3, broker: 1 };
const MAX_FULL_MS = 20_000;
const MAX_STALL_MS = 120_000;

/** Every fourth owner is the broker's. */
export const gateOf = (owner) => (Number(owner.slice(1)) % 4 === 1 ? "brokered" : "local");
export const ownersOf = ({ owners }) => Array.from({ length: owners }, (_, index) => `o${index}`);

/** Sends requests, and remembers what their callers were told. */
export class Load {
  /** By the word that each command writes when it runs. */
  results = new Map();
  kills = Object.fromEntries(Object.keys(VICTIMS).map((role) => [role, 0]));
  started = 0;
  refusedForRoom = 0;
  #sent = 0;

  constructor(options, site, hosts) {
    Object.assign(this, { options, site, hosts });
  }

  async send(host, gate, { script = "work.sh", work = "quick", ...request }) {
    const word = `w${this.#sent++}`;
    const result = await host.call(gate, "run", { ...request, argv: ["sh", script, word, work] });
    this.results.set(word, result);
    if (["exited", "running", "timed-out", "killed"].includes(result.status)) this.started += 1;
    if (result.code === "state-full") this.refusedForRoom += 1;
    return result;
  }

  /** The requests go on until there have been enough entries, and every fault has struck. */
  async run() {
    const random = seeded(`requests ${this.options.seed}`);
    const owners = ownersOf(this.options);
    let isOver = false;
    const call = async (host) => {
      while (!isOver) {
        const owner = random.pick(owners);
        if (random.chance(3)) await host.call(gateOf(owner), "stop", owner);
        const { status } = await this.send(host, ...randomRequest(random, owner));
        if (status === "thrown") await sleep(50);
      }
    };
    const callers = Promise.all(this.hosts.flatMap((host) => Array(CALLS_PER_HOST).fill(host).map(call)));
    await Promise.race([callers, Promise.all([this.#kill(), this.#fill(), this.#reach(1)])]);
    isOver = true;
    const stall = sleep(MAX_STALL_MS, "stalled", { ref: false });
    if ((await Promise.race([callers, stall])) !== "stalled") return;
    const unanswered = this.hosts.map((host) => ({ pid: host.child?.pid, calls: host.unanswered() }));
    const running = processes().map(
      ({ pid, parent, argv }) => `${pid} ${parent} ${argv.join(" ").slice(0, 150)}`,
    );
    throw new Error(`Calls were never answered: ${JSON.stringify({ unanswered, running }, null, 2)}`);
  }

  async #kill() {
    const random = seeded(`kills ${this.options.seed}`);
    const roles = Object.keys(VICTIMS);
    for (let done = 0; done < this.options.kills; done += 1) {
      await this.#reach((done + 0.5) / this.options.kills);
      // Even a short run has one of each.
      const role = roles[done] ?? random.weighted(VICTIMS);
      await sleep(random.below(50));
      const deadlineMs = performance.now() + MAX_STALL_MS;
      while (!this.#killOne(role, random)) {
        if (performance.now() > deadlineMs) throw new Error(`There is no ${role} to kill.`);
        await sleep(50);
      }
      this.kills[role] += 1;
    }
  }

  /** The first host is spared, so that whatever it leaks adds up over the whole run. */
  #killOne(role, random) {
    const spared = this.hosts[0].child?.pid;
    const candidates = processes().filter((found) => found.role === role && found.pid !== spared);
    const victim = candidates.length > 0 ? pinIdentity(random.pick(candidates)) : null;
    victim?.signal("SIGKILL");
    victim?.release();
    return victim !== null;
  }

  /** SQLite's log has room to spare at first, so the disk stays full until requests have been turned away. */
  async #fill() {
    for (let done = 0; done < this.options.fills; done += 1) {
      await this.#reach((done + 0.5) / this.options.fills);
      const enough = this.refusedForRoom + 5 * this.hosts.length;
      const deadlineMs = performance.now() + MAX_FULL_MS;
      while (this.refusedForRoom < enough && performance.now() < deadlineMs) {
        fillDisk(this.site);
        await sleep(20);
      }
      freeDisk(this.site);
    }
  }

  async #reach(share) {
    for (let seen = -1, sinceMs = 0; this.started < share * this.options.entries; await sleep(10)) {
      if (seen !== this.started) [seen, sinceMs] = [this.started, performance.now()];
      if (performance.now() - sinceMs > MAX_STALL_MS) throw new Error("No command starts any more.");
    }
  }
}

function randomRequest(random, owner) {
  const work = random.weighted({ quick: 14, nap: 3, stray: 2, hang: 1 });
  const request = {
    work,
    owner: random.chance(5) ? undefined : owner,
    target: random.chance(12) ? "host" : "sandbox",
    background: random.chance(8),
    timeoutMs: work === "hang" ? 500 : undefined,
    script: random.chance(3) ? "./work.sh" : "work.sh",
  };
  // Now and then a mapped owner comes to the gate that has no broker.
  return [random.chance(2) ? "local" : gateOf(owner), { ...request, wait: random.chance(15) }];
}
