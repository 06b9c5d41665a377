import { expect, test } from "vitest";
import { namedFiles } from "../../../src/policy/shell/named-files.js";

test.each([
  ["cd a && timeout 9 python3 x.py data", ["x.py", "a/x.py"]],
  ["sh -c './run; . env.sh'", ["./run", "env.sh"]],
  ["node < in.js; awk -f p.awk data; cat b", ["in.js", "p.awk"]],
])("the scripts of %s", (command, scripts) => {
  expect(
    namedFiles({ command })
      .filter(({ isScript }) => isScript)
      .map(({ path }) => path),
  ).toEqual(scripts);
});

test("the list is bounded, and scripts come first", () => {
  const files = namedFiles({ command: `cat ${Array.from({ length: 2000 }, (_, at) => at).join(" ")}; sh x` });
  expect([files.length, files[0]]).toEqual([1024, { path: "x", isScript: true }]);
});
