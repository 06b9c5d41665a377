import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { messageOf } from "../../errors.js";
import type { Capability } from "../../machine/capabilities.js";
import type { Finding } from "../../machine/inputs.js";
import { VERSION } from "../../version.js";
import {
  type AdmittedPlan,
  type Backend,
  type LaunchContext,
  NO_CONTEXT,
  type Probe,
  type Sandbox,
} from "../backend.js";
import { removeCache } from "../caches.js";
import { systemRemovers } from "../folders.js";
import { cgroupsLacked } from "../limits/limited.js";
import { bootId, readOrEmpty } from "../linux/processes.js";
import type { EntrySpec } from "../remote/messages.js";
import { ownSpec, runProbe } from "../self-test.js";
import { buildInSubreaper } from "../subreaper/start.js";
import { systemMounts } from "../system-view.js";
import { isInSharedMemory, SHARED_MEMORY } from "./grants.js";
import { landlockAbi, SINCE } from "./ruleset.js";

const REMEDY: string =
  "Landlock needs Linux 6.2 or later, with `landlock` among the kernel's security modules.";
/** Its parent is the subreaper, and `/` is granted to nobody. */
const SCRIPT: string = 'cat /proc/self/status; kill -0 $PPID || echo "no signal"; true </ || echo "no root"';
const CONFINED: readonly RegExp[] = [
  /^CapPrm:\s+0+$/m,
  /^NoNewPrivs:\s+1$/m,
  /^Seccomp:\s+2$/m,
  /^no signal$/m,
  /^no root$/m,
];

export interface Settings {
  readonly state: string;
  readonly abi: number;
}

/** `kept` are the paths that no command may write, wherever they lie. */
export function findLandlock(state: string, kept: readonly string[]): Finding<Backend> {
  const unavailable = (why: string, remedy: string = REMEDY): Finding<never> => ({
    obstacle: { cause: `Landlock is not available: ${why}.`, remedy },
  });
  if (process.platform !== "linux" || !["x64", "arm64"].includes(process.arch))
    return unavailable(`this is ${process.platform} ${process.arch}`);
  const exposed = kept.find(isInSharedMemory);
  if (exposed !== undefined)
    return unavailable(
      `its commands can write ${SHARED_MEMORY}, which holds ${exposed}`,
      `Move it out of ${SHARED_MEMORY}.`,
    );
  try {
    const abi = landlockAbi();
    return abi >= SINCE.truncate
      ? { found: new Landlock({ state, abi }) }
      : unavailable(`this kernel has ABI ${abi}`);
  } catch (error) {
    return unavailable(messageOf(error));
  }
}

/** A sandbox that needs no namespace, no package and no privilege. */
export class Landlock implements Backend {
  readonly spec: string;
  /** These run unconfined, to remove what a command leaves. */
  readonly helpers: readonly string[] = Object.values(systemRemovers());
  readonly #settings: Settings;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.spec = JSON.stringify({ kind: "landlock", ...settings });
  }

  fingerprint(): string {
    const standing = readOrEmpty("/proc/self/status").match(/^(Uid|Seccomp\w*):.*$/gm);
    return JSON.stringify([VERSION, bootId(), this.#settings.abi, process.execPath, standing]);
  }

  async probe(): Promise<Finding<Probe>> {
    const spec = ownSpec("/bin/sh", SCRIPT, systemMounts(), { PATH: "/usr/bin:/bin" });
    const { stdout, ending } = await runProbe(await this.#build({ ...spec, cwd: "/usr" }, NO_CONTEXT));
    if (CONFINED.every((pattern) => pattern.test(stdout)))
      return { found: { name: "landlock", version: `ABI ${this.#settings.abi}` } };
    const why =
      (ending.kind === "unstarted" && ending.obstacle?.cause) || "A trial command was not confined.";
    return { obstacle: { cause: `Landlock is not available. ${why}`, remedy: REMEDY } };
  }

  lacks(): Capability[] {
    return ["network", "publish", "nested-protection", ...cgroupsLacked()];
  }

  build(plan: AdmittedPlan, context: LaunchContext): Promise<Sandbox> {
    return this.#build(plan, context);
  }

  clearCache(cache: string): Promise<void> {
    return removeCache(this.#settings.state, cache, systemRemovers());
  }

  async close(): Promise<void> {}

  #build(plan: EntrySpec, context: LaunchContext): Promise<Sandbox> {
    // A short name: programs make sockets in TMPDIR, and their paths may have 107 bytes.
    const folder = join(this.#settings.state, "landlock", randomBytes(6).toString("hex"));
    return buildInSubreaper(plan, { ...this.#settings, folder }, context);
  }
}
