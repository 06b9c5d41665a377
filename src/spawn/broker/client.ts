import { constants, fstatSync } from "node:fs";
import { release } from "node:os";
import { messageOf, SallyportError } from "../../errors.js";
import { type Admission, redeemAdmission } from "../../machine/admission.js";
import type { Finding, Obstacle } from "../../machine/inputs.js";
import type { BrokerAddress } from "../../policy/types.js";
import { VERSION } from "../../version.js";
import type { Backend, LaunchContext, Launched, Probe } from "../backend.js";
import { diagnose } from "../bubblewrap/diagnose.js";
import { provenGeneration } from "../bubblewrap/holder.js";
import { Descriptors } from "../linux/descriptors.js";
import { bootId, statusOf } from "../linux/processes.js";
import { type BrokerRequest, type Inspection, launchSpecOf } from "../remote/messages.js";
import { followTree } from "../remote/tree.js";
import { withStreams } from "../streams.js";
import { askBroker } from "./connect.js";

const ANSWER_WITHIN_MS: number = 30_000;
export const BROKER_REMEDY: string =
  "Check that the broker runs and allows this UID: see `sallyport doctor`.";

/** Launches through a broker, under its UID. It starts no process of its own, whatever happens. */
export class BrokerClient implements Backend {
  readonly spec: string;
  readonly helpers: readonly string[] = [];
  readonly #address: BrokerAddress;

  constructor(address: BrokerAddress) {
    this.#address = address;
    this.spec = JSON.stringify({ kind: "broker", ...address });
  }

  /** The broker's binaries are not in it, since the broker holds its own test to those at every shared launch. */
  fingerprint(): string {
    return JSON.stringify([VERSION, release(), bootId(), this.#address]);
  }

  async probe(): Promise<Finding<Probe>> {
    const inspection = await this.inspect("/");
    return "found" in inspection
      ? { found: { name: "bubblewrap", version: inspection.found.version } }
      : inspection;
  }

  inspect(workspace: string): Promise<Finding<Inspection>> {
    return this.#ask({ type: "inspect", workspace });
  }

  testIsolation(): Promise<Finding<"passed">> {
    return this.#ask({ type: "test-isolation" }, (pid) => {
      if (statusOf(pid) === null)
        throw new Error("its processes are hidden from the gate, so no instance can be proven");
    });
  }

  async launch(admission: Admission, context: LaunchContext): Promise<Launched> {
    const plan = redeemAdmission(admission);
    const request: BrokerRequest = {
      type: "launch",
      spec: launchSpecOf(plan),
      guarded: plan.guarded,
      socket: this.#address.socket,
      holder: context.holder,
    };
    const opened = new Descriptors();
    try {
      const runner = openRunner(plan.executable.realPath, opened);
      return await withStreams(plan, async (streams) => {
        const { channel } = await askBroker(this.#address, request, [runner, ...streams]);
        return followTree(channel, context, { kind: "disconnected" });
      });
    } finally {
      opened.close();
    }
  }

  diagnose(stderr: string): Obstacle {
    return diagnose(stderr);
  }

  prove(holder: string): number | null {
    return provenGeneration(holder);
  }

  foldersOf(): null {
    return null;
  }

  /** If the broker is away, the holder still ends when it has been idle. */
  async release(instanceId: string, holder: string | null): Promise<void> {
    await this.#ask({ type: "release", instanceId, holder });
  }

  async clearCache(cache: string): Promise<void> {
    const finding = await this.#ask({ type: "clear-cache", cache });
    if ("obstacle" in finding) throw new SallyportError("state-unusable", finding.obstacle.cause);
  }

  /** Only the broker knows, and it refuses a launch that needs what it lacks. */
  lacks(): [] {
    return [];
  }

  async close(): Promise<void> {}

  async #ask<Found>(request: BrokerRequest, checkPid?: (pid: number) => void): Promise<Finding<Found>> {
    try {
      const { channel, pid } = await askBroker(this.#address, request);
      const limit = setTimeout(() => channel.close(), ANSWER_WITHIN_MS);
      const report = await channel.next().finally(() => {
        clearTimeout(limit);
        channel.close();
      });
      checkPid?.(pid);
      if (report?.type === "found") return report.finding as Finding<Found>;
      if (report?.type === "refused") return { obstacle: report.obstacle };
      throw new Error("it gave no answer");
    } catch (error) {
      return {
        obstacle: { cause: `The broker cannot be used: ${messageOf(error)}.`, remedy: BROKER_REMEDY },
      };
    }
  }
}

/** It is opened with the operator's rights, so a link swapped in after the decision must not lead it to a secret. */
function openRunner(realPath: string, opened: Descriptors): number {
  const pinned = opened.exactPath(realPath);
  const stats = fstatSync(pinned);
  if (!stats.isFile() || (stats.mode & 0o111) === 0)
    throw new Error(`${realPath} is no longer an executable file`);
  return opened.open(`/proc/self/fd/${pinned}`, constants.O_RDONLY);
}
