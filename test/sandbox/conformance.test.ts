import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { identities, scratch, scriptValue } from "../support/index.js";

/** Each has a column in the table of docs/backends.md. A new backend is one more entry here. */
const BACKENDS = [
  { backend: "bubblewrap", lacks: ["without-bubblewrap"] },
  { backend: "landlock", lacks: ["hidden-paths", "protected-paths", "git-protection", "occupied-entry"] },
];

const subjects = BACKENDS.flatMap((subject) =>
  identities.map((identity) => ({ subject, identity, name: `${subject.backend}, as ${identity.name}` })),
);

test.each(subjects)(
  "$name conforms as the manual's table says",
  async ({ subject, identity }) => {
    const outcomes = await scriptValue(
      scratch(identity),
      `const { conformance } = await import(dist + "testing/index.js");
      const outcomes = {};
      for (const { name, run } of conformance)
        outcomes[name] = await run({ ...${JSON.stringify(subject)}, openGate }).catch((error) => error.message);
      print(outcomes);`,
    );
    expect(outcomes).toEqual(documented(subject.backend));
  },
  600_000,
);

function documented(backend) {
  const page = readFileSync(new URL("../../docs/backends.md", import.meta.url), "utf8");
  const [header, , ...rows] = page
    .slice(page.indexOf("| The backend |"))
    .split("\n\n")[0]
    .split("\n")
    .map((line) => line.slice(2, -2).split(" | "));
  return Object.fromEntries(rows.map((cells) => [cells[0], cells[header.indexOf(backend)]]));
}
