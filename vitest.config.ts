import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

const ROOT = dirname(fileURLToPath(import.meta.url));
const [SRC, DIST] = [join(ROOT, "src"), join(ROOT, "dist")];
const ALL = "test/**/*.test.ts";
const noSkips = join(ROOT, "scripts/no-skips-reporter.js");
const isCi = process.env.CI === "true";

/** Slow for their size. Started last, as small files are, one would run on while the other workers stand idle. */
const SLOW = [
  /\/(conformance|race|kill|crash|two-step|covers|busy-host|installed|claude-code\/main)\.test\.ts$/,
  /\/(suspended|stress|property|gate-paths|docs\/shell|simulation\/\w+)\.test\.ts$/,
];

class SlowFirst extends BaseSequencer {
  async sort(files) {
    const isSlow = ({ moduleId }) => Number(SLOW.some((slow) => slow.test(moduleId)));
    return (await super.sort(files)).sort((one, other) => isSlow(other) - isSlow(one));
  }
}

/** The files of each `--mode` that `npm test` leaves out. */
const ON_DEMAND = {
  "claude-code": "test/claude-code/*.{test,long}.ts",
  hosts: "test/hosts/*.hosts.ts",
  cluster: "test/cluster/*.cluster.ts",
};

/** Sends an import of src to the same module of dist. */
const fromDist = {
  name: "from-dist",
  enforce: "pre",
  resolveId(id, importer) {
    if (importer === undefined || !id.startsWith(".")) return null;
    const file = resolve(dirname(importer), id);
    return file.startsWith(SRC + sep) ? join(DIST, relative(SRC, file)) : null;
  },
};

/**
 * Vitest takes about a second to load src in each test file, and Node a tenth of that to load dist. So CI, which has
 * just built, tests dist. A file that may mock or spy on a module keeps src, since neither reaches into a bundle.
 */
function builtProjects() {
  const mocking = readdirSync(join(ROOT, "test"), { recursive: true })
    .map((file) => `test/${file}`)
    .filter((file) => file.endsWith(".test.ts"))
    .filter((file) =>
      /\bvi\.(mock|doMock)\(|^import \* as .*\/src\//m.test(readFileSync(join(ROOT, file), "utf8")),
    );
  // The simulation's mocks are in a file that its tests share.
  const needSource = [...mocking, "test/simulation/*.test.ts"];
  const server = { deps: { external: [/\/dist\//] } };
  return [
    { extends: true, test: { name: "src", include: needSource } },
    {
      extends: true,
      plugins: [fromDist],
      test: { name: "dist", include: [ALL], exclude: needSource, server },
    },
  ];
}

export default defineConfig(({ mode }) => ({
  test: {
    ...(isCi && !(mode in ON_DEMAND) ? { projects: builtProjects() } : { include: [ON_DEMAND[mode] ?? ALL] }),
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
    reporters: isCi ? ["default", noSkips] : ["default"],
  },
}));
