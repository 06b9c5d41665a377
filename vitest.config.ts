import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

const noSkips = fileURLToPath(new URL("scripts/no-skips-reporter.js", import.meta.url));

/** Each takes minutes. Started last, as small files are, one would run on while the other workers stand idle. */
const SLOW =
  /\/(conformance|race|kill|crash|two-step|covers|busy-host|installed|claude-code\/main)\.test\.ts$/;

class SlowFirst extends BaseSequencer {
  async sort(files) {
    const isSlow = ({ moduleId }) => Number(SLOW.test(moduleId));
    return (await super.sort(files)).sort((one, other) => isSlow(other) - isSlow(one));
  }
}

/** The files of each `--mode` that `npm test` leaves out. */
const ON_DEMAND = {
  "claude-code": "test/claude-code/*.{test,long}.ts",
  hosts: "test/hosts/*.hosts.ts",
  cluster: "test/cluster/*.cluster.ts",
};

export default defineConfig(({ mode }) => ({
  test: {
    include: [ON_DEMAND[mode] ?? "test/**/*.test.ts"],
    // A host, booted or not, takes the whole machine.
    fileParallelism: mode !== "hosts",
    // Tests hold descriptors, locks and child processes, which threads would share.
    pool: "forks",
    // Much of their time is spent waiting, so there are more workers than cores.
    maxWorkers: availableParallelism() + 1,
    sequence: { sequencer: SlowFirst },
    // Shorter than the sleepers that tests must end, so that a missed kill fails.
    testTimeout: mode === "hosts" || mode === "cluster" ? 1_800_000 : 60_000,
    // Only ends a hang. On a busy disk, removing a folder of packages can take minutes.
    hookTimeout: 600_000,
    // As long as `waitFor`.
    expect: { poll: { timeout: 20_000 } },
    reporters: process.env.CI === "true" ? ["default", noSkips] : ["default"],
  },
}));
