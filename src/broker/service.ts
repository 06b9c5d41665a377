import { constants } from "node:fs";
import { messageOf } from "../errors.js";
import { BROKER_CGROUP_REMEDY } from "../machine/capabilities.js";
import type { Finding } from "../machine/inputs.js";
import type { HostRefusal, Tree } from "../spawn/backend.js";
import type { Bubblewrap } from "../spawn/bubblewrap/backend.js";
import { NoCgroupError } from "../spawn/limits/cgroup.js";
import type { Descriptors } from "../spawn/linux/descriptors.js";
import type { Errand, Inspection } from "../spawn/remote/messages.js";
import { serveTree } from "../spawn/remote/tree.js";
import { mayAccess, type Premises } from "./premises.js";
import { prepare } from "./prepare.js";
import type { Heard } from "./reception.js";

const RECORDED_WITHIN_MS: number = 30_000;

/** Does what an allowed client asks. */
export class Service {
  readonly #backend: Bubblewrap;
  readonly #premises: Premises;
  readonly #version: string;
  #isolation: { readonly fingerprint: string; readonly finding: Promise<Finding<"passed">> } | null = null;

  constructor(backend: Bubblewrap, premises: Premises, version: string) {
    this.#backend = backend;
    this.#premises = premises;
    this.#version = version;
  }

  /** `held` has the descriptors that came, and is closed as soon as the command has its own copies. */
  async carryOut(heard: Heard, held: Descriptors): Promise<void> {
    const { errand, channel } = heard;
    let tree: Tree | null = null;
    try {
      if (errand.type === "launch") tree = await this.#launch(errand, heard);
      else channel.send({ type: "found", finding: await this.#answer(errand) });
    } catch (error) {
      const task = errand.type === "launch" ? "start the command" : `carry out "${errand.type}"`;
      const cause = `The broker could not ${task}: ${messageOf(error)}.`;
      const remedy = error instanceof NoCgroupError ? BROKER_CGROUP_REMEDY : "Run `sallyport doctor`.";
      channel.send({ type: "refused", obstacle: { cause, remedy } });
    }
    held.close();
    if (tree !== null) await serveTree(channel, tree);
    channel.close();
  }

  async #launch(errand: Errand & { type: "launch" }, { descriptors, channel }: Heard): Promise<Tree> {
    const [runner, ...streams] = descriptors as [number, number, number, number];
    if (errand.brief.instance !== null) {
      const isolation = await this.#testIsolation(false);
      if ("obstacle" in isolation) throw new Error(isolation.obstacle.cause);
    }
    const { brief, isCopied } = prepare(errand, runner, this.#premises);
    const recordHolder = async (holder: string): Promise<void> => {
      channel.send({ type: "holder", holder });
      const limit = setTimeout(() => channel.close(), RECORDED_WITHIN_MS);
      const order = await channel.next().finally(() => clearTimeout(limit));
      if (order?.type !== "recorded") throw new Error("its instance was not recorded");
    };
    const context = {
      lease: null,
      holder: errand.holder,
      recordHolder,
      onRefusedHost: (refusal: HostRefusal) => channel.send({ type: "refused-host", refusal }),
    };
    return this.#backend.start(brief, { streams, runner: isCopied ? runner : undefined }, context);
  }

  async #answer(errand: Exclude<Errand, { type: "launch" }>): Promise<Finding<unknown>> {
    switch (errand.type) {
      case "release":
        await this.#backend.release(errand.instanceId, errand.holder);
        return { found: "released" };
      case "clear-cache":
        await this.#backend.clearCache(errand.cache);
        return { found: "cleared" };
      case "test-isolation":
        return this.#testIsolation(true);
      case "inspect": {
        const mayRead = mayAccess(errand.workspace, constants.R_OK | constants.X_OK);
        const mayWrite = mayAccess(errand.workspace, constants.W_OK);
        return {
          found: {
            version: this.#version,
            mayRead,
            mayWrite,
            lacks: this.#backend.lacks(),
          } satisfies Inspection,
        };
      }
    }
  }

  #testIsolation(afresh: boolean): Promise<Finding<"passed">> {
    const fingerprint = this.#backend.fingerprint();
    if (afresh || this.#isolation?.fingerprint !== fingerprint) {
      const finding = this.#backend.testIsolation();
      this.#isolation = { fingerprint, finding };
      // Only a pass is kept, or one failure under load would refuse every instance until a restart.
      const forget = (): void => {
        if (this.#isolation?.finding === finding) this.#isolation = null;
      };
      finding.then((result) => "obstacle" in result && forget(), forget);
    }
    return this.#isolation.finding;
  }
}
