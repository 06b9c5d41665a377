import { Readable } from "node:stream";
import { FakeBackend } from "../../src/testing/fake-backend.js";

const pause = (delayMs) => new Promise((resolve) => setTimeout(resolve, delayMs));

/** One host's way to the world's processes. Unlike the fake that it extends, it keeps instances, and fails. */
export class SimulatedBackend extends FakeBackend {
  #world;
  #host;

  instances = {
    testIsolation: async () => ({ found: "passed" }),
    prove: (holder) => this.#world.holders.get(holder) ?? null,
    release: async (instanceId) => {
      await pause(this.#world.random.below(10));
      this.#world.holders.delete(instanceId);
    },
  };

  constructor(world, host) {
    super();
    this.#world = world;
    this.#host = host;
  }

  async build(plan, context) {
    const [world, host] = [this.#world, this.#host];
    await host.mayCrash("before a launch");
    world.oracle.onLaunch(plan);
    await pause(world.random.below(10));
    if (world.strikes("failed launch", 4)) throw new Error("the backend failed");
    if (plan.mode === "fresh-instance" && plan.instance !== null) {
      world.holders.set(plan.instance.id, plan.generation);
      await context.recordHolder(plan.instance.id);
    } else if (
      plan.mode === "occupied-container" &&
      this.instances.prove(context.holder) !== plan.generation
    ) {
      throw new Error("its instance has gone");
    }
    const start = async () => {
      await host.mayCrash("before a start");
      const launched = this.#start(plan);
      await host.mayCrash("after a start");
      return launched;
    };
    return { start, discard: async () => {} };
  }

  #start(plan) {
    const { oracle, random, running } = this.#world;
    oracle.onStart(plan, [...running.values()]);
    const [stdout, stderr] = [new Readable({ read() {} }), new Readable({ read() {} })];
    let end = null;
    const ended = new Promise((resolve) => {
      end = (ending) => {
        if (!running.delete(plan.id)) return false;
        oracle.onEnd(plan, ending);
        for (const stream of [stdout, stderr]) stream.push(null);
        resolve(ending);
        return true;
      };
    });
    running.set(plan.id, { plan, host: this.#host, end });
    const exit = () =>
      end(
        this.#world.strikes("lost acknowledgement", 4)
          ? { kind: random.pick(["lost", "disconnected"]) }
          : { kind: "exited", code: random.below(3), leftovers: 0 },
      );
    setTimeout(exit, random.below(random.pick([20, 200, 1000])));
    const terminate = () => end({ kind: "killed" });
    return { stdin: null, stdout, stderr, root: Promise.resolve(null), ended, terminate, resize() {} };
  }
}
