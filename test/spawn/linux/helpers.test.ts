import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findHelpers } from "../../../src/spawn/bubblewrap/helpers.js";
import { scratch } from "../../support/index.js";

test("a setuid bubblewrap is refused with its cause", () => {
  const { outside } = scratch();
  const bwrap = join(outside, "bwrap");
  writeFileSync(bwrap, "", { mode: 0o700 });
  expect(findHelpers([outside], [])).toMatchObject({ found: { bwrap } });
  chmodSync(bwrap, 0o4700);
  expect(findHelpers([outside], [])).toMatchObject({
    obstacle: { cause: expect.stringContaining(`${bwrap} is setuid`) },
  });
});
