// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these strings are shell text
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { evaluate } from "../../../src/policy/evaluate.js";
import { parsePolicyObject } from "../../../src/policy/parse.js";
import { analyse } from "../../../src/policy/shell/analyse.js";
import { scratch } from "../../support/index.js";

const SEED = Number(process.env.SHELL_SEED ?? 3);
// CMD stands for a script, QUOTED for the same in single quotes, and REC for a new recording command.
const FORMS = [
  "CMD\nREC",
  "REC && CMD",
  "REC | { CMD\n}",
  "( CMD\n)",
  "if REC; then CMD\nfi",
  "for i in 1; do CMD\ndone",
  "case a in a) CMD\n;; esac",
  "fREC() { CMD\n}; fREC",
  "echo $( CMD\n)",
  'echo "$( CMD\n)"',
  "echo `REC`; CMD",
  "echo `echo \\`REC\\``",
  "v=$( CMD\n)",
  "a=(1 $( CMD\n))",
  "echo ${u:-$( CMD\n)}",
  "cat <( CMD\n)",
  "cat <<E\n$(REC) `REC`\nE\nCMD",
  "cat <<'E'\n$(REC)\nE\nCMD",
  "cat <<E\nE\\\n\nREC\nE",
  'cat <<< "$( CMD\n)"',
  "eval QUOTED",
  "bash -ec QUOTED",
  "sh -c QUOTED",
  "( trap QUOTED EXIT )",
  "timeout 9 env A=1 nice -n 1 REC",
  "echo a | xargs -n 1 REC",
  "find . -maxdepth 0 -exec REC {} \\;",
  "command REC",
  "( exec REC )",
  "time REC",
  "! REC",
  "[[ -n $( CMD\n) ]]",
  "[[ a =~ $(REC) ]]",
  "echo a#$(REC) # REC",
  "echo {a,$(REC)}",
  "echo [$(REC)]",
  "echo \"${u:-'$(REC)'}\"",
  'echo "${PWD#$(REC)}" ${PWD/a/`REC`}',
  "echo $\\\n(REC)",
  'echo "$\\\n(REC)"',
  "v='a[$(REC)]'; echo $((v))",
  "v='a[$(REC)]'; echo ${PWD:v}",
  "v='$(REC)'; echo ${v@P}",
  "echo $[ $(REC) 1 ]",
  "printf -v 'a[$(REC)]' x",
  "test -v 'a[$(REC)]'",
  "declare -a b='($(REC))'",
  "echo $((REC) )",
  "echo QUOTED | bash",
  "bash <<< QUOTED",
  "bash <<'F'\nREC\nREC\nF",
  "bash <<'F'\nhead -c 1\n#REC\nF",
];

const scripts = fc.array(fc.constantFrom(...FORMS), { minLength: 1, maxLength: 3 }).map(build);

function build(forms) {
  let count = 0;
  return forms.reduce((inner, form) => {
    const own = form.replaceAll("fREC", `f${count}`).replace(/REC/g, () => `rec${++count}`);
    return own.replace(/CMD|QUOTED/, (mark) =>
      mark === "CMD" ? inner : `'${inner.replaceAll("'", "'\\''")}'`,
    );
  }, "rec0");
}

test("an analysis that claims to be complete misses no command that bash runs", () => {
  const { workspace } = scratch();
  const log = join(workspace, "log");
  for (let at = 0; at < 10; at++)
    writeFileSync(join(workspace, `rec${at}`), `#!/bin/sh\necho rec${at} >> '${log}'\n`, { mode: 0o755 });
  const missed = [];
  let compared = 0;
  for (const command of [
    ...FORMS.map((form) => build([form])),
    ...fc.sample(scripts, { seed: SEED, numRuns: 250 }),
  ]) {
    const { found, names } = analyse({ command });
    if (found.steps.some(({ kind }) => kind === "unknown")) continue;
    writeFileSync(log, "");
    spawnSync("bash", ["--norc", "-c", command], {
      cwd: workspace,
      env: { PATH: `${workspace}:/usr/bin:/bin` },
      stdio: ["ignore", "pipe", "pipe"],
    });
    const ran = readFileSync(log, "utf8").split("\n").filter(Boolean);
    compared += ran.length;
    if (ran.some((name) => !names.includes(name))) missed.push(command);
  }
  expect(missed.slice(0, 8)).toEqual([]);
  expect(compared).toBeGreaterThan(150);
}, 60_000);

test("no text crashes the analysis, and a policy without rules allows it", () => {
  const policy = parsePolicyObject({ default: "allow" });
  const piece = fc.constantFrom(...FORMS.flatMap((form) => form.split(/(?=\W)/)), "\\", "$'", "((", "\ud800");
  const text = fc.array(piece, { maxLength: 40, size: "max" }).map((pieces) => pieces.join(""));
  fc.assert(
    fc.property(text, (command) => {
      const subject = {
        invocation: { command },
        target: "sandbox",
        owner: null,
        envNames: [],
        programs: new Map(),
      };
      expect(evaluate(policy, subject).decision).toBe("allow");
    }),
    { seed: SEED, numRuns: 5000 },
  );
}, 60_000);
