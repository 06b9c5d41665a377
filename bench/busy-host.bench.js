// Many calls of `true` at once, on a normal disk and on a slow one: how long the host's event loop stalls,
// whether each result is true, and the throughput against an earlier release. Each burst has a new host process.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { printRow, quantile, roundsOr, scratchFolders, shuffled, target } from "./support/harness.js";
import { buildOf, ROOT } from "./support/release.js";

/** The last release that made all of a burst's calls in one turn of the event loop. */
const RELEASE = "5fd90de";
const HOST = fileURLToPath(new URL("support/burst-host.js", import.meta.url));
const CALLS = 200;
/** Enough for the write-ahead log to fill several times. */
const MANY_CALLS = 1000;
const SLOW = { syncDelayMs: 200 };
/** With a sync for each call, the long burst would take 200 s. */
const GIVE_UP_MS = 60_000;
const OWNERS = { "one-off": undefined, "one owner": "agent" };

// Each scratch folder has a listener, which removes it.
process.setMaxListeners(0);
const release = buildOf(RELEASE);
if (release === null) {
  console.log(`MISSED throughput is not compared: git's history here lacks ${RELEASE}. Use a full clone.`);
  process.exitCode = 1;
}
const rounds = roundsOr(15);

for (const [name, owner] of Object.entries(OWNERS)) {
  const { now, before, filtered } = interleaved({
    now: { owner },
    ...(release && { before: { owner, build: release } }),
    ...(owner === undefined && { filtered: { syncDelayMs: 0 } }),
  });
  printTable(`${CALLS} calls, ${rounds} rounds`, {
    [name]: now,
    [`${name}, ${RELEASE}`]: before,
    [`${name}, syncs held for 0 ms`]: filtered,
  });
  judge(name, now, before);
}

// The release waits for one sync a call, whatever the owner or the count, so one burst gives its rate.
const slowBefore = release && summary([burst({ ...SLOW, build: release })]);
const slow = Object.entries(OWNERS).map(([name, owner]) => [name, summary([burst({ ...SLOW, owner })])]);
const long = burst({ ...SLOW, calls: MANY_CALLS }, GIVE_UP_MS);
if (long !== null) slow.push([`${MANY_CALLS} one-off`, summary([long])]);
printTable(`Syncs of ${SLOW.syncDelayMs} ms, 1 round`, {
  ...Object.fromEntries(slow),
  [`one-off, ${RELEASE}`]: slowBefore,
});
for (const [name, now] of slow) judge(`slow disk, ${name}`, now, slowBefore);
if (long === null) {
  console.log(`MISSED slow disk, ${MANY_CALLS} one-off: given up after ${GIVE_UP_MS / 1000} s`);
  process.exitCode = 1;
} else {
  target("KiB that checkpoints wrote during the long burst", long.checkpointedBytes / 1024, { atLeast: 1 });
}

function judge(name, now, before) {
  target(`${name}: longest stall, % of the run`, now.stallPercent, { atMost: 5 });
  target(`${name}: results other than exited`, now.notExited.length, { atMost: 0 });
  if (before) target(`${name}: throughput / ${RELEASE}`, now.perSecond / before.perSecond, { atLeast: 1 });
}

function interleaved(contenders) {
  const samples = Object.keys(contenders).map((name) => [name, []]);
  for (let round = 0; round < rounds; round++) {
    for (const [name, bursts] of shuffled(samples)) bursts.push(burst(contenders[name]));
  }
  return Object.fromEntries(samples.map(([name, bursts]) => [name, summary(bursts)]));
}

/** `null`: it took longer than `timeout`. */
function burst({ build = ROOT, calls = CALLS, ...conditions }, timeout) {
  const order = JSON.stringify({ build, calls, folders: scratchFolders(), ...conditions });
  const { status, signal, stdout, error } = spawnSync(process.execPath, [HOST, order], {
    stdio: ["ignore", "pipe", "inherit"],
    timeout,
    killSignal: "SIGKILL",
  });
  if (error?.code === "ETIMEDOUT") return null;
  if (status !== 0) throw error ?? new Error(`The host of a burst ended with ${signal ?? status}.`);
  return { calls, ...JSON.parse(stdout) };
}

/** Medians, but for the wrong results, of which every one counts. */
function summary(bursts) {
  const median = (figure) => quantile(bursts.map(figure), 0.5);
  return {
    runMs: median(({ runMs }) => runMs),
    perSecond: median(({ calls, runMs }) => (1000 * calls) / runMs),
    stallMs: median(({ stallMs }) => stallMs),
    stallPercent: median(({ stallMs, runMs }) => (100 * stallMs) / runMs),
    notExited: bursts.flatMap(({ notExited }) => notExited),
  };
}

function printTable(title, rows) {
  console.log();
  printRow(title, ["run ms", "calls/s", "stall ms", "stall %", "wrong"]);
  for (const [name, row] of Object.entries(rows)) {
    if (!row) continue;
    const { runMs, perSecond, stallMs, stallPercent, notExited } = row;
    const figures = [runMs, perSecond, stallMs, stallPercent].map((figure) => figure.toFixed(1));
    printRow(name, [...figures, String(notExited.length)]);
    if (notExited.length > 0) console.log(`  not exited: ${[...new Set(notExited)].join(", ")}`);
  }
}
