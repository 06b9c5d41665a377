import { describe, expect, test } from "vitest";
import { conformance } from "../../src/testing/index.js";
import { scratch, scriptValue } from "../support/index.js";
import { subjects } from "./subjects.js";

describe.each(subjects)("conformance of $name", ({ backend, identity }) => {
  test.each(conformance)("$name", async ({ name }) => {
    const outcome = await scriptValue(
      scratch(identity),
      `const { conformance } = await import(dist + "testing/index.js");
      const { run } = conformance.find(({ name }) => name === ${JSON.stringify(name)});
      print(await run({ backend: "${backend}", openGate }));`,
    );
    expect(outcome).toBe("enforced");
  });
});
