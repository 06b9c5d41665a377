import "./seams.js";
import { appendFileSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { Recovery } from "../../src/runtime/recovery.js";
import { Approvals } from "../../src/store/approvals.js";
import { Database } from "../../src/store/database.js";
import { Entries } from "../../src/store/entries.js";
import { Journal } from "../../src/store/journal.js";
import { PolicyInForce } from "../../src/store/policy-in-force.js";
import { simulate } from "./simulate.js";

afterEach(() => vi.restoreAllMocks());

test("a seed gives one history, and another seed another", async () => {
  // Digests depend on the folder's name and its key, which are new each time.
  const historyOf = async (seed) =>
    JSON.stringify(await simulate(seed, 50), null, 1).replace(/[0-9a-f]{16,64}|sallyport-\w{6}/g, "");
  const history = await historyOf(7);
  expect(history).toContain("fault: ");
  expect(await historyOf(7)).toBe(history);
  expect(await historyOf(8)).not.toBe(history);
});

/** `instead` gets the real method, and then its arguments. */
function replace({ prototype }, method, instead) {
  const real = prototype[method];
  vi.spyOn(prototype, method).mockImplementation(function (...given) {
    return instead.call(this, real.bind(this), ...given);
  });
}

const PLANTED = {
  "a gate keeps obeying its first policy": [
    /^promise 1: .* not in force/,
    PolicyInForce,
    "current",
    function (real) {
      this.first ??= real();
      return this.first;
    },
  ],
  "a gate writes among the pins": [
    /^promise 1: the pinned policies changed/,
    Entries,
    "add",
    (real, entry, ...rest) => {
      const pins = join(dirname(entry.workspace), "state", "policies");
      appendFileSync(join(pins, `${readdirSync(pins).length}`), "");
      return real(entry, ...rest);
    },
  ],
  "an admission is not recorded": [
    /^promise 2: .* before its record/,
    Journal,
    "append",
    (real, record) => (record.conclusion?.state === "admitted" ? 0 : real(record)),
  ],
  "a grant for once is not used up": [
    /^promise 2: .* without a grant/,
    Approvals,
    "remove",
    function (real, id) {
      if (this.find(id)?.state !== "granted") real(id);
    },
  ],
  "an unknown outcome is called a failure": [
    /^promise 3: .* was (lost|disconnected), and is recorded as failed/,
    Journal,
    "append",
    (real, record) => real(record.status === "uncertain" ? { ...record, status: "failed" } : record),
  ],
  "the record is not what the machine concluded": [
    /^promise 4: .* rules was/,
    Journal,
    "append",
    (real, record) =>
      real(
        record.kind === "decision" ? { ...record, conclusion: { ...record.conclusion, rules: [] } } : record,
      ),
  ],
  "a failed write takes an approval's text with it": [
    /^liveness: the approval/,
    Database,
    "afterCommit",
    (_real, tidy) => tidy(),
  ],
  "an outcome that could not be written is forgotten": [/^liveness/, Recovery, "owe", () => {}],
};

test.each(Object.keys(PLANTED))("it notices when %s", async (name) => {
  const [violation, ...fault] = PLANTED[name];
  replace(...fault);
  let found = [];
  for (let seed = 1; seed <= 10 && found.length === 0; seed += 1)
    found = (await simulate(seed, 100)).violations;
  expect(found).toContainEqual(expect.stringMatching(violation));
});
