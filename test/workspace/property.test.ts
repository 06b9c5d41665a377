import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { identities } from "../support/index.js";
import { gateIn, project } from "./support.js";

const name = fc.constantFrom("a", "b", "c", "'s p'", "$'\\xff'");
const path = fc.array(name, { minLength: 1, maxLength: 3 }).map((names) => names.join("/"));
const operation = fc.oneof(
  fc.tuple(path, fc.nat(5)).map(([at, n]) => `echo ${n} > ${at}`),
  fc.tuple(path, fc.nat(5)).map(([at, n]) => `mkdir -p "$(dirname ${at})"; echo ${n} >> ${at}`),
  fc.tuple(path, fc.constantFrom(0, 1, 1_100_000)).map(([at, size]) => `truncate -s ${size} ${at}`),
  fc.tuple(path, fc.constantFrom(500, 555, 700, 755, 2775)).map(([at, mode]) => `chmod ${mode} ${at}`),
  fc
    .tuple(fc.constantFrom("mv -f", "mv -fT", "cp -RPf", "ln -f", "ln -sfn"), path, path)
    .map((words) => words.join(" ")),
  fc.tuple(fc.constantFrom("mkdir -p", "rm -rf", "rm -f", "touch"), path).map((words) => words.join(" ")),
);
const script = fc
  .array(operation, { minLength: 1, maxLength: 8 })
  .map((lines) => `{ ${lines.join("; ")}; } 2>/dev/null || :`);
const START = "mkdir -p a/a a/b b; echo 1 > a/a/a; echo 2 > a/c; echo 3 > c; ln -s a/c b/a";

describe.each(identities)("as $name", (identity) => {
  test("generated commands, with edits on the host between them, are undone exactly", {
    timeout: 600_000,
  }, async () => {
    const { host, tree, where, ...first } = await project(":", { identity });
    const gates = [first, gateIn(where)];
    let changed = 0;
    const steps = fc.array(
      fc.record({ script, isOnHost: fc.constantFrom(false, false, true), gate: fc.nat(1) }),
      {
        minLength: 1,
        maxLength: 4,
      },
    );
    await fc.assert(
      fc.asyncProperty(steps, async (all) => {
        await host(`chmod -R u+rwx .; rm -rf ./*; ${START}`);
        let undoable = [];
        for (const { script, isOnHost, gate } of all) {
          const before = tree();
          if (isOnHost) {
            await host(script);
            undoable = [];
            continue;
          }
          const { id, changes, exitCode } = await gates[gate].run(script);
          const isSame = JSON.stringify(tree()) === JSON.stringify(before);
          expect([exitCode, Object.values(changes).flat().length === 0]).toEqual([0, isSame]);
          changed += Number(!isSame);
          undoable.unshift({ id, before, gate });
        }
        for (const { id, before, gate } of undoable) {
          expect(await gates[1 - gate].undo(id)).toMatchObject({ status: "done", notices: [] });
          expect(tree()).toEqual(before);
        }
      }),
      { seed: Number(process.env.SEED ?? 15), numRuns: Number(process.env.RUNS ?? 60) },
    );
    expect(changed).toBeGreaterThan(40);
  });
});
