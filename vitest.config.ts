import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const noSkips = fileURLToPath(new URL("scripts/no-skips-reporter.js", import.meta.url));

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // Tests hold descriptors, locks and child processes, which threads would share.
    pool: "forks",
    // Much of their time is spent waiting, so every core takes a worker.
    maxWorkers: "100%",
    testTimeout: 60_000,
    hookTimeout: 30_000,
    reporters: process.env.CI === "true" ? ["default", noSkips] : ["default"],
  },
});
