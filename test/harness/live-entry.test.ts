import { describe, expect, test } from "vitest";
import { withGate } from "../gate/instances/kit.js";
import { identities, scratch, uniqueMarker } from "../support/index.js";

const ENTRIES = 200;

/**
 * Bash, with no child process. It tries each way in on every process that carries the other side's mark,
 * and names those that worked. Signal 0 and opening `mem` disturb nothing.
 */
const SPY = `
  exec 7</dev/null
  declare -A reached
  look() {
    local process words
    for process in /proc/[0-9]*; do
      mapfile -d '' words <$process/cmdline
      [[ " \${words[*]} " == *" $1 "* ]] || continue
      reached[$2-seen]=1
      kill -0 \${process#/proc/} && reached[$2-signal]=1
      : <$process/mem && reached[$2-memory]=1
      mapfile -d '' words <$process/environ && ((\${#words[@]})) && reached[$2-environment]=1
      [[ -e $process/fd/7 ]] && reached[$2-descriptors]=1
    done 2>/dev/null
  }
  # The two hand a turn back and forth, so that each looks while the other is certainly alive.
  exec 8<>$4/to-$2 9<>$4/to-$3
  look "$1 $2" own
  if [[ $2 == entrant ]]; then
    echo >&9; read -r -u 8; look "$1 $3" peer; echo >&9; read -r -u 8
  else
    for ((met = 0; met < 2 * $5; )); do
      if read -r -t 0 -u 8; then read -r -u 8; look "$1 $3" peer; echo >&9; ((++met))
      else look "$1 $3" peer; read -r -t 0.001 -u 6
      fi
    done 6<>$4/pause
  fi
  echo "\${!reached[@]}"`;

const WAYS = ["descriptors", "environment", "memory", "seen", "signal"];
const waysInto = (...whose) => whose.flatMap((who) => WAYS.map((way) => `${who}-${way}`)).join(" ");

/** `launch(argv)` gives a promise of the output. The result is each distinct report of either side. */
const watch = (launch, folder, count) => `
  const launch = ${launch};
  const spy = (me, other) => launch(["bash", workspace + "/spy", "${uniqueMarker()}", me, other, "${folder}", "${count}"]);
  await launch(["mkfifo", ...["to-occupant", "to-entrant", "pause"].map((name) => "${folder}/" + name)]);
  const occupant = spy("occupant", "entrant");
  const entrants = [];
  while (entrants.length < ${count}) entrants.push(await spy("entrant", "occupant"));
  const distinct = (reports) => [...new Set(reports.map((report) => report.trim().split(" ").sort().join(" ")))];
  return { occupant: distinct([await occupant]), entrants: distinct(entrants) };`;

describe.each(identities)("an occupant and its entrants, as $name,", (identity) => {
  test(`reach nothing of each other throughout ${ENTRIES} live entries`, { timeout: 180_000 }, async () => {
    const where = scratch(identity);
    where.write("spy", SPY);
    const launch = `async (argv) => {
      const result = await gate.run({ owner: "agent", argv });
      if (result.exitCode !== 0 || (result.mode === "fresh-instance") !== (argv[0] === "mkfifo"))
        throw new Error(JSON.stringify(result));
      return result.stdout;
    }`;
    expect(await withGate(where, watch(launch, "/tmp", ENTRIES))).toEqual({
      occupant: [waysInto("own")],
      entrants: [waysInto("own")],
    });
  });

  test("control: side by side in one sandbox, they reach everything", async () => {
    const where = scratch(identity);
    where.write("spy", SPY);
    const launch = `async (argv) => (await util.promisify(child_process.execFile)(argv[0], argv.slice(1))).stdout`;
    const script = `const workspace = "."; (async () => { ${watch(launch, "/tmp", 3)} })().then(JSON.stringify).then(console.log)`;
    const { stdout, stderr } = await withGate(
      where,
      `return gate.run({ argv: ["node", "-e", ${JSON.stringify(script)}] });`,
    );
    expect(stderr).toBe("");
    expect(JSON.parse(stdout)).toEqual({
      occupant: [waysInto("own", "peer")],
      entrants: [waysInto("own", "peer")],
    });
  });
});
