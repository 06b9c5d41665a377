import "./seams.js";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { vi } from "vitest";
import { openAudit } from "../../src/audit/index.js";
import { seeded } from "../../stress/random.js";
import { POLICIES } from "./policies.js";
import { takeOver } from "./seams.js";
import { STEPS } from "./steps.js";
import { OWNERS, World } from "./world.js";

const WEIGHTS = Object.fromEntries(Object.entries(STEPS).map(([name, [weight]]) => [name, weight]));
/** For the next call to return. No command lasts more than a second. */
const PATIENCE_MS = 3000;

/** Stops at the first step that breaks a promise. All that it gives follows from its two arguments. */
export async function simulate(seed, steps) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "sallyport-")));
  const random = seeded(seed);
  const handBack = takeOver(random);
  const world = new World(root, random);
  try {
    await world.begin();
    const { violations, records } = world.oracle;
    for (let step = 0; step < steps && violations.length === 0; step += 1) await takeStep(world);
    if (violations.length === 0) await windDown(world);
    await audit(world);
    return { violations, events: world.events, records };
  } finally {
    for (const host of world.hosts) if (!host.isDead) host.crash();
    world.oracle?.close();
    handBack();
    rmSync(root, { recursive: true });
  }
}

async function takeStep(world) {
  const { random, oracle } = world;
  if (world.digestInForce === null && random.chance(25)) await world.trust(random.pick(POLICIES));
  await world.replaceTheDead();
  const name = random.weighted(WEIGHTS);
  world.note(`step: ${name}`);
  await STEPS[name][1](world, random.pick(world.hosts));
  await vi.advanceTimersByTimeAsync(random.below(random.pick([3, 30, 100])));
  oracle.check();
}

/** Once the faults cease, nothing may stay stuck or be lost. */
async function windDown(world) {
  const { oracle } = world;
  Object.assign(world, { hasFaults: false, isDiskFull: false });
  await world.trust(POLICIES[0]);
  await world.replaceTheDead();
  await untilAnswered(world);
  if (oracle.violations.length > 0) return;
  const [host] = world.hosts;
  for (const owner of OWNERS) {
    world.run(host, { owner, argv: ["true"], target: "sandbox", wait: true }, ({ status, code }) =>
      oracle.require(status === "exited", "liveness", `${owner} is stuck: ${status}, ${code}`),
    );
  }
  await untilAnswered(world);
  // An outcome that could not be written is tried again after a second.
  await vi.advanceTimersByTimeAsync(1100);
  oracle.check();
  for (const { id } of oracle.all("SELECT id FROM entries UNION SELECT id FROM queue"))
    oracle.require(false, "liveness", `${id} has no outcome`);
}

async function untilAnswered(world) {
  const unanswered = () => [...world.calls].filter(({ host }) => !host.isDead);
  for (let waitedMs = 0; waitedMs < PATIENCE_MS && unanswered().length > 0; ) {
    const before = world.calls.size;
    await vi.advanceTimersByTimeAsync(200);
    waitedMs = world.calls.size < before ? 0 : waitedMs + 200;
  }
  for (const { host, what } of unanswered())
    world.oracle.require(false, "liveness", `${host.name} never answered ${what}`);
}

async function audit({ state, oracle }) {
  const opened = await openAudit({ state });
  const [{ faults }, { findings }] = [await opened.verify(), await opened.replay()];
  await opened.close();
  for (const { seq, message } of [...faults, ...findings])
    oracle.require(false, "promise 4", `record ${seq}: ${message}`);
}
