import { expect, test } from "vitest";
import { tally } from "../../stress/check-records.js";
import { simulate } from "./simulate.js";
import { STEPS } from "./steps.js";

function setting(name, fallback) {
  const text = process.env[name] ?? String(fallback);
  if (!/^[1-9]\d{0,8}$/.test(text))
    throw new Error(`${name}: expected a positive whole number, got ${text}.`);
  return Number(text);
}

const [first, count, steps] = [setting("SEED", 1), setting("SEEDS", 3), setting("STEPS", 300)];
const seen = [];

test.each(Array.from({ length: count }, (_, index) => first + index))(
  "seed %i keeps the promises",
  async (seed) => {
    const { violations, events, records } = await simulate(seed, steps);
    const again = `SEED=${seed} SEEDS=1 STEPS=${steps} npm run simulate`;
    expect(violations, `${events.slice(-30).join("\n")}\nTo repeat it: ${again}\n`).toEqual([]);
    seen.push(...events.flatMap((event) => event.match(/(step|fault): .*/g) ?? []), ...records.map(kindOf));
  },
  600_000,
);

function kindOf({ kind, conclusion, status, reason, state }) {
  if (kind !== "decision") return `${kind}: ${status ?? reason ?? state ?? "made"}`;
  return `${conclusion.state}: ${conclusion.code ?? conclusion.mode}`;
}

// One seed by itself need not reach everything.
if (count * steps >= 900) {
  test("the seeds reach every mode, step and kind of fault", () => {
    const counts = Object.fromEntries([...tally(seen)].sort());
    if (process.env.SEEDS) console.log(counts);
    expect(Object.keys(counts)).toEqual(
      expect.arrayContaining([
        ...Object.keys(STEPS).map((name) => `step: ${name}`),
        ...["fresh-instance", "occupied-container", "host-native"].map((mode) => `admitted: ${mode}`),
        ...["failed write", "failed launch", "lost acknowledgement"].map((fault) => `fault: ${fault}`),
        ...["fault: crash before a commit", "fault: crash after a commit", "queued: occupied-container"],
        ...["answer: granted", "outcome: uncertain", "refused: policy-changed", "retirement: holder-lost"],
      ]),
    );
  });
}
