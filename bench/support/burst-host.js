// The host of one burst, started by busy-host.bench.js. It makes every call at once, and prints what it measured as JSON.
import { statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { slowDisk } from "./slow-disk.js";

/** Far more than `true` needs, so only a host that is late to look reports `timed-out`. */
const TIMEOUT_MS = 2000;

const { build, folders, calls, owner, syncDelayMs } = JSON.parse(process.argv[2]);
const { openGate } = await import(pathToFileURL(join(build, "dist/index.js")).href);

if (syncDelayMs !== undefined) await slowDisk(syncDelayMs, folders.workspace);
const gate = await openGate(folders);
try {
  await warmUp();
  console.log(JSON.stringify(await burst()));
} finally {
  if (owner !== undefined) await gate.stop(owner);
  await gate.close();
}

/** The probes of the host are not part of a burst. Making the owner's instance is. */
async function warmUp() {
  const result = await gate.run({ argv: ["true"], owner });
  if (result.exitCode !== 0) throw new Error(`gate.run failed: ${JSON.stringify(result)}`);
  if (owner !== undefined) await gate.stop(owner);
}

async function burst() {
  const bytesBefore = databaseBytes();
  const startMs = performance.now();
  let [lastTickMs, stallMs] = [startMs, 0];
  const tick = () => {
    const nowMs = performance.now();
    [lastTickMs, stallMs] = [nowMs, Math.max(stallMs, nowMs - lastTickMs)];
  };
  const ticker = setInterval(tick, 1);
  const run = () => gate.run({ argv: ["true"], owner, timeoutMs: TIMEOUT_MS });
  const results = await Promise.allSettled(Array.from({ length: calls }, run));
  const runMs = performance.now() - startMs;
  // The timer has not seen a stall that lasts until the last result.
  tick();
  clearInterval(ticker);
  const notExited = results
    .filter(({ value }) => value?.status !== "exited")
    .map(({ value, reason }) => value?.code ?? `thrown ${reason.code ?? reason}`);
  return { runMs, stallMs, notExited, checkpointedBytes: databaseBytes() - bytesBefore };
}

/** In WAL mode only a checkpoint writes to this file. */
function databaseBytes() {
  return statSync(join(folders.state, "state.db")).size;
}
