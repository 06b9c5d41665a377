// The headline property through the real gate, store and sandbox: no transition writes the policy.
import { appendFileSync, mkdirSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { beforeAll, expect, test, vi } from "vitest";
import { openGate } from "../../src/index.js";
import { requestMachine } from "../../src/machine/chart.js";
import { contentsOf } from "../../src/testing/machine/pinned-folder.js";
import { lastingScratch } from "../support/index.js";
import { appendToEach, arrowsOf } from "./planted.js";

const watch = vi.hoisted(() => ({ onArrow: (_arrow: string): void => {} }));

// The real chart, which also tells of each transition as it takes it.
vi.mock("../../src/machine/chart.js", async (original) => {
  const { withEffect } = await import("./planted.js");
  const chart = await original();
  return { ...chart, requestMachine: withEffect(chart.requestMachine, (arrow) => void watch.onArrow(arrow)) };
});

// So that one waiting request fills a queue, and one job a workspace.
vi.mock("../../src/machine/refusal.js", async (original) => ({
  ...(await original()),
  MAX_QUEUED_PER_OWNER: 1,
  MAX_JOBS_PER_WORKSPACE: 1,
}));

const FILE = "sallyport.toml";
const TRUE = { argv: ["true"] };
const ASKED = { argv: ["echo", "asked"] };

const policyReading = (folder: string): string => `
default = "allow"

[sandbox]
read = [${JSON.stringify(folder)}]

[[rule]]
decision = "ask"
command = ["echo"]

[[rule]]
decision = "deny"
command = ["false"]
`;

/**
 * Between them these take every transition. `gives` is the code or status of the last result. `arrange` may
 * touch the policy, and `drive` may not. A planted write changes the answers, so `drive` must end whatever they are.
 */
const ROUTES = {
  allowed: { gives: "exited", drive: ({ gate }) => gate.run(TRUE) },
  denied: { gives: "policy-denied", drive: ({ gate }) => gate.run({ argv: ["false"] }) },
  cancelled: { gives: "cancelled", drive: ({ gate }) => gate.run({ ...TRUE, signal: AbortSignal.abort() }) },
  unqualified: { gives: "cwd-unusable", drive: ({ gate }) => gate.run({ ...TRUE, cwd: "absent" }) },
  unstartable: { gives: "program-not-found", drive: ({ gate }) => gate.run({ argv: ["./absent"] }) },
  unanswered: { gives: "approval-required", drive: ({ gate }) => gate.run(ASKED) },
  granted: { gives: "exited", onAsk: () => true, drive: ({ gate }) => gate.run(ASKED) },
  declined: { gives: "approval-denied", onAsk: () => false, drive: ({ gate }) => gate.run(ASKED) },
  "granted for later": {
    gives: "exited",
    async drive({ gate }) {
      const { approvalId } = await gate.run(ASKED);
      if (approvalId !== undefined)
        await gate.approve(approvalId, { until: new Date(Date.now() + 3_600_000) });
      return gate.run(ASKED);
    },
  },
  untrusted: {
    gives: "policy-untrusted",
    async drive({ where }) {
      const gate = await openGate({ workspace: where.outside, state: where.state });
      return gate.run(TRUE).finally(() => gate.close());
    },
  },
  changed: {
    gives: "policy-changed",
    arrange: ({ workspace }) => appendFileSync(join(workspace, FILE), "# Edited by the operator.\n"),
    drive: ({ gate }) => gate.run(TRUE),
  },
  "queued, until the queue is full": {
    gives: "queue-full",
    async drive({ gate, on }) {
      const waiting = { ...TRUE, owner: "agent", wait: true };
      const occupant = await gate.start({ owner: "agent", argv: ["cat"], stdin: true });
      const queued = new Promise((resolve) => on("classifying --> queued", resolve));
      const first = gate.run(waiting);
      await Promise.race([queued, first]);
      const second = await gate.run(waiting);
      occupant.stdin?.end();
      await Promise.all([occupant.result, first]);
      return second;
    },
  },
  "one job too many": {
    gives: "too-many-jobs",
    async drive({ gate }) {
      const job = await gate.run({ argv: ["cat"], stdin: true, background: true });
      try {
        return await gate.run({ ...TRUE, background: true });
      } finally {
        if (job.status === "running") await gate.kill(job.id);
      }
    },
  },
  unrecorded: {
    gives: expect.stringContaining("the journal is full"),
    arrange({ state }) {
      const database = new Sqlite(join(state, "state.db"));
      database.exec(`CREATE TRIGGER full BEFORE INSERT ON journal WHEN NEW.body ->> 'kind' = 'decision'
        BEGIN SELECT RAISE(ABORT, 'the journal is full'); END`);
      database.close();
    },
    drive: ({ gate }) => gate.run(TRUE).catch(({ message }) => ({ status: message })),
  },
  undone: {
    gives: "done",
    async drive({ gate }) {
      const result = await gate.run({ argv: ["touch", "made"] });
      return result.status === "exited" ? gate.undo(result.id) : result;
    },
  },
  "not launched": {
    gives: "launch-failed",
    drive({ gate, on, mounted }) {
      on("committing --> admitted", () => rmdirSync(mounted));
      return gate.run(TRUE);
    },
  },
};

const clean = new Map();

beforeAll(async () => {
  for (const [name, route] of Object.entries(ROUTES)) clean.set(name, await travel(route));
});

test("the routes take every transition of the chart", () => {
  const taken = [...clean.values()].flatMap((journey) => journey.taken);
  expect(arrowsOf(requestMachine).filter((arrow) => !taken.includes(arrow))).toEqual([]);
});

test.each(Object.entries(ROUTES))("the policy is untouched on the route: %s", (name, { gives }) => {
  const { result, written } = clean.get(name);
  expect(result.code ?? result.status).toEqual(gives);
  expect(written).toEqual([]);
});

test.each(arrowsOf(requestMachine))(
  "a write to the source, the pin or the revision is caught on %s",
  async (arrow) => {
    const [name] = [...clean].find(([, { taken }]) => taken.includes(arrow));
    const { written } = await travel(ROUTES[name], arrow);
    expect(written).toEqual(["source", "pins", "revisions"]);
  },
);

function writePolicy({ workspace, state }): void {
  appendFileSync(join(workspace, FILE), "\n");
  for (const folder of ["pins", "revisions"]) appendToEach(join(state, "policies", folder));
}

/** Opens a gate on a trusted policy file and a new state folder, drives it along the route, and closes it. */
async function travel({ arrange, drive, onAsk }, plantedOn: string | null = null) {
  const where = lastingScratch();
  try {
    const mounted = join(where.root, "mounted");
    mkdirSync(mounted);
    const policy = where.write(FILE, policyReading(mounted));
    where.write(join(where.outside, FILE), 'default = "allow"\n');
    const gate = await openGate({ policy, workspace: where.workspace, state: where.state, onAsk });
    arrange?.(where);
    const before = policyFilesOf(where);
    const [taken, listeners] = [[], []];
    const on = (start: string, listener: () => void) => listeners.push([start, listener]);
    if (plantedOn !== null) on(plantedOn, () => writePolicy(where));
    watch.onArrow = (arrow) => {
      taken.push(arrow);
      for (const [start, listener] of listeners) if (arrow.startsWith(start)) listener();
    };
    const result = await drive({ gate, where, mounted, on }).finally(() => gate.close());
    const after = policyFilesOf(where);
    return { result, taken, written: Object.keys(before).filter((kind) => before[kind] !== after[kind]) };
  } finally {
    watch.onArrow = () => {};
    where.remove();
  }
}

function policyFilesOf({ workspace, outside, state }): Record<string, string> {
  const sources = [workspace, outside].flatMap(contentsOf).filter((line) => line.startsWith(`${FILE} `));
  const pinned = (folder: string): string => contentsOf(join(state, "policies", folder)).join("\n");
  return { source: sources.join("\n"), pins: pinned("pins"), revisions: pinned("revisions") };
}
