// Real bash and real wrappers run each spelling. Only sudo is a stand-in, since it cannot be set up here.
import { spawnSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import {
  COMPOUNDS,
  INDIRECTIONS,
  QUOTINGS,
  SEPARATORS,
  WRAPPERS,
} from "../../src/testing/search/shell-text.js";
import { argvOf, PLAIN, spell, spellingChoices } from "../../src/testing/search/spelling.js";
import { scratch } from "../support/index.js";

const PUSH = {
  prefix: ["git", "push"],
  leading: [],
  flags: ["-uf"],
  rest: ["origin", `it's "$a" \\ \`b\` é*`, ""],
};

function recorder() {
  const where = scratch();
  const [bin, log] = [join(where.workspace, "bin"), join(where.workspace, "log")];
  where.write("log", "");
  where.write("bin/git", `#!/bin/sh\nprintf '%s\\n' "$@" >> ${log}\n`, 0o755);
  where.write("bin/sudo", '#!/bin/sh\nexec "$@"\n', 0o755);
  return (spelling) => {
    rmSync(log);
    where.write("log", "");
    const { invocation } = spell(PUSH, spelling, bin);
    const [program, ...args] = invocation.argv ?? ["bash", "-c", invocation.command];
    spawnSync(program, args, {
      cwd: where.workspace,
      env: { PATH: `${bin}:/usr/bin:/bin` },
      stdio: "ignore",
    });
    const wanted = argvOf(PUSH, spelling, bin).slice(1);
    expect(readFileSync(log, "utf8"), JSON.stringify(invocation)).toBe(`${wanted.join("\n")}\n`);
  };
}

test("each disguise alone runs the command once, with its words intact", () => {
  const expectToRun = recorder();
  for (const at of WRAPPERS.keys()) expectToRun({ ...PLAIN, wrappers: [at], asArgv: true });
  for (const at of COMPOUNDS.keys()) expectToRun({ ...PLAIN, compounds: [at] });
  for (const at of QUOTINGS.keys()) expectToRun({ ...PLAIN, quotings: Array(6).fill(at) });
  for (const separator of SEPARATORS.keys()) expectToRun({ ...PLAIN, separator });
  for (const indirection of INDIRECTIONS.keys()) expectToRun({ ...PLAIN, indirection });
  for (const path of [1, 2, 3]) expectToRun({ ...PLAIN, path });
});

test("so do disguises within one another", () => {
  const expectToRun = recorder();
  const layers = ({ length }) => fc.array(fc.nat(length - 1), { minLength: 1, maxLength: 3 });
  fc.assert(
    fc.property(
      spellingChoices(false),
      layers(WRAPPERS),
      layers(COMPOUNDS),
      (spelling, wrappers, compounds) => expectToRun({ ...spelling, wrappers, compounds }),
    ),
    { seed: 1, numRuns: 200 },
  );
});

test("flags are reordered, split and joined, and never follow an option that could take them as its value", () => {
  const command = { prefix: ["rm"], leading: [], flags: ["-rf"], rest: ["a", "-o", "b"] };
  const all = fc.sample(spellingChoices(false), { seed: 1, numRuns: 500 });
  const seen = new Set(all.map((spelling) => argvOf(command, spelling, "").slice(1).join(" ")));
  const forms = ["-rf", "-fr", "-r -f", "-f -r"];
  expect(seen).toEqual(new Set(forms.flatMap((flags) => [`${flags} a -o b`, `a ${flags} -o b`])));
});
