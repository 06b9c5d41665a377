import { expect, test } from "vitest";
import { hasUnnamedScripts, namedFiles } from "../../../src/policy/shell/named-files.js";

test.each([
  ["cd a && timeout 9 python3 x.py data", ["x.py", "a/x.py"]],
  ["sh -c './run; . env.sh'", ["./run", "env.sh"]],
  ["node < in.js; awk -f p.awk data; cat b", ["in.js", "p.awk"]],
  ["sed -fa --file=b --makefile=c --file d x-f e -f1 f --files g x-fh <i", ["a", "b", "c", "d", "1", "i"]],
  ["make -f a; gmake -f b; gawk -f c; xsed -f d; sedx -f e", ["a", "b", "c"]],
  ["python3.12 -W a b c; deno run d e; sh +x f g h; perl -w i", ["a", "b", "run", "d", "+x", "f", "g", "i"]],
  ["node a-b c; lua -x y-z w v; nodejs runs d; ruby; mynode e; nodemon f", ["a-b", "y-z", "w", "runs"]],
  ["/bin/sh -c a <b", ["/bin/sh"]],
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

test.each([
  ["cat a -b -cdd --ef --g=h i=j $k ''", "a dd h i=j j"],
  ["cat a-bc <d <>e >f", "a-bc d e"],
  ["cd a; cd b; cd $c; cat /d", "a b /d a/a a/b b/a b/b a/b/a a/b/b"],
  [`cat ${"a".repeat(4095)} ${"b".repeat(4096)}`, "a".repeat(4095)],
])("the files that case %# names", (command, paths) => {
  expect(namedFiles({ command })).toEqual(paths.split(" ").map((path) => ({ path, isScript: false })));
});

test("past 32 folders only the way through the first 32 changes is followed", () => {
  const changes = Array.from({ length: 33 }, (_, at) => at);
  const command = `${changes.map((at) => `cd ${at};`).join("")} sh x`;
  const scripts = namedFiles({ command }).filter(({ isScript }) => isScript);
  expect([scripts.length, scripts.at(-1).path]).toEqual([59, `${changes.slice(0, 32).join("/")}/x`]);
});

test.each([
  ['bash "$PWD/s.sh"', true],
  ["ls; python3 -u *.py", true],
  ["cat build | bash", true],
  ["cat build | /bin/node", true],
  ["cat build | python3 -", true],
  ["cat build | perl /dev/stdin", true],
  ["cat build | python3 -u", true],
  ["cat build | python3 -u - arg", true],
  ["cat build | awk -f -", true],
  ['eval "$a"', true],
  ["python3 a-b.py", false],
  ["python3 <<E\n$(cat build)\nE", true],
  ["python3 -V; node --version; node --test; perl --help; perl -e 1", false],
  ['awk -f a -f "$b"', true],
  ['cd a; cd "$b"; ./run', true],
  ['cd "$a"; /bin/run; sh /x', false],
  ['cd a; sh build "$b"; cat $c >d; ls', false],
  ["cat data | python3 a.py -", false],
  ["node <a.js; python3 - <<E\n1\nE", false],
])("%j may run a script that it does not name: %s", (command, expected) => {
  expect(hasUnnamedScripts({ command })).toBe(expected);
});
