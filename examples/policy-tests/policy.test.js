import { fileURLToPath } from "node:url";
import { assertPolicy } from "sallyport/testing";
import { test, vi } from "vitest";

// A search is quick, but a shared runner may not be.
vi.setConfig({ testTimeout: 60_000 });

const policy = fileURLToPath(new URL("mended.toml", import.meta.url));

test("the claims in sallyport.test.toml hold", () => assertPolicy({ policy }));

test("nothing is published without approval", () =>
  assertPolicy({ policy, claims: [{ never_allows: [["npm", "pnpm", "yarn"], "publish"] }] }));
