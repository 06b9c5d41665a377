// Whether verify and replay grow in step with the journal, in bounded memory. It needs 2 GiB of scratch space.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { openAudit } from "../dist/audit/index.js";
import { scratchFolders, target } from "./support/harness.js";

const SIZES = [100_000, 1_000_000];
const OWNERS = 1000;
const BATCH = 5000;
const POLICY = {
  default: "deny",
  rule: [
    { decision: "allow", command: ["echo"] },
    { decision: "allow", command: ["head"] },
    { decision: "deny", command: ["rm"] },
  ],
};

if (process.argv.length > 2) await measureHere(...process.argv.slice(2));
else await main();

async function main() {
  const folders = scratchFolders();
  const growTo = await journalIn(folders);
  const costs = { verify: [], replay: [] };
  for (const size of SIZES) {
    await growTo(size);
    for (const task of Object.keys(costs)) {
      const args = [fileURLToPath(import.meta.url), task, folders.state];
      const cost = JSON.parse(execFileSync(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] }));
      costs[task].push(cost);
      const [wall, cpu, peak] = [cost.wallS, cost.cpuS, cost.peakMiB].map((figure) => figure.toFixed(1));
      console.log(`${task} of ${size} records: ${wall} s, ${cpu} s of CPU, ${peak} MiB`);
    }
  }
  for (const [task, [small, large]] of Object.entries(costs)) {
    target(`${task}, time of large / small`, large.wallS / small.wallS, { atMost: 12 });
    target(`${task}, CPU time of large / small`, large.cpuS / small.cpuS, { atMost: 12 });
    target(`${task}, peak MiB`, large.peakMiB, { atMost: 256 });
  }
}

/** Each figure comes from a new process, and leaves out its start. */
async function measureHere(task, state) {
  const [startMs, startCpu] = [performance.now(), process.cpuUsage()];
  const audit = await openAudit({ state });
  const result = await audit[task]();
  await audit.close();
  if (!result.ok || result.same !== result.decisions) throw new Error(JSON.stringify(result));
  const { user, system } = process.cpuUsage(startCpu);
  const wallS = (performance.now() - startMs) / 1000;
  const peakMiB = process.resourceUsage().maxRSS / 1024;
  console.log(JSON.stringify({ wallS, cpuS: (user + system) / 1e6, peakMiB }));
}

/** Runs three real requests. The journal then grows by copies of their records, each with new text. */
async function journalIn({ state, workspace }) {
  const [{ openGate }, { openStore }] = await Promise.all([
    import("../dist/index.js"),
    import("../dist/store/store.js"),
  ]);
  const commands = [
    (at) => `echo "fix ${at}" | head -3`,
    (at) => `echo --token=%redacted:0123456789abcdef% ${at}`,
    (at) => `rm -r build/${at}`,
  ];
  const gate = await openGate({ policy: POLICY, state, workspace });
  const ids = [];
  for (const [at, command] of commands.entries())
    ids.push((await gate.run({ owner: `first-${at}`, command: command(0) })).id);
  await gate.close();
  const audit = await openAudit({ state });
  const originals = await Promise.all(ids.map((id) => audit.entry(id)));
  let { records: last } = await audit.verify();
  await audit.close();

  const generations = Array(OWNERS).fill(0);
  let serial = 0;
  const copyOfNext = () => {
    const [kind, place, id] = [++serial % commands.length, serial % OWNERS, randomUUID()];
    const [decision, outcome] = structuredClone(originals[kind]).map(({ seq, hash, ...record }) => ({
      ...record,
      id,
    }));
    const owner = `agent-${place}`;
    Object.assign(decision.request, { owner, invocation: { command: commands[kind](serial) } });
    decision.observation.owner.generation = generations[place];
    if (outcome === undefined) return [decision];
    decision.conclusion.entry.generation = ++generations[place];
    return [decision, { ...outcome, owner }];
  };
  return async (size) => {
    const { database, journal } = await openStore(state);
    while (last < size) {
      const end = Math.min(size, last + BATCH);
      await database.locked("NORMAL", () => {
        while (last < end) for (const record of copyOfNext()) last = journal.append(record);
      });
    }
    await database.close();
  };
}
