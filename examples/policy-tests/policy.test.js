import { fileURLToPath } from "node:url";
import { assertPolicy } from "sallyport/testing";
import { test } from "vitest";

const policy = fileURLToPath(new URL("mended.toml", import.meta.url));

test("the claims in sallyport.test.toml hold", () => assertPolicy({ policy }));

test("nothing is published without approval", () =>
  assertPolicy({ policy, claims: [{ never_allows: [["npm", "pnpm", "yarn"], "publish"] }] }));
