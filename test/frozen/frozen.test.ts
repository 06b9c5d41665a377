// What a release wrote, every later one must read. Mend the product, never these files.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parse } from "smol-toml";
import { describe, expect, test } from "vitest";
import { openAudit } from "../../src/audit/index.js";
import { parsePolicyText } from "../../src/policy/parse.js";
import { MIGRATIONS } from "../../src/store/migrations.js";
import { currentUser, scratch, scriptValue } from "../support/index.js";
import { ENVIRONMENT, PATHS, placing, SERVED, thaw } from "./place.js";

const beside = (name) => fileURLToPath(new URL(name, import.meta.url));
const formats = readdirSync(beside("formats"));

test("every format has a frozen state folder: `npm run freeze` makes the newest", () => {
  expect(formats.map(Number).sort((left, right) => left - right)).toEqual(MIGRATIONS.map((_, at) => at + 1));
});

describe.each(formats)("a state folder of format %s", (format) => {
  const thawed = () => {
    const where = scratch();
    thaw(beside(`formats/${format}`), where.root);
    return where;
  };
  const audited = async ({ state }, head) => {
    const audit = await openAudit({ state });
    const [verification, replay] = [await audit.verify({ head }), await audit.replay()];
    const kinds = new Set();
    let lastMs = 0;
    for await (const { kind, atMs } of audit.log()) {
      kinds.add(kind);
      lastMs = atMs;
    }
    await audit.close();
    expect(verification).toMatchObject({ ok: true, faults: [] });
    expect(replay).toMatchObject({ ok: true, findings: [], same: replay.decisions });
    return { ...verification, ...replay, kinds: [...kinds], lastMs };
  };

  test("verifies, and replays with no difference", async () => {
    const { kinds, decisions, prunedThrough } = await audited(thawed());
    expect(kinds).toEqual(
      expect.arrayContaining(["decision", "outcome", "answer", "input", "network", "retirement", "prune"]),
    );
    expect(decisions).toBeGreaterThanOrEqual(12);
    expect(prunedThrough).toBeGreaterThan(0);
  });

  test("opens as a gate, which goes on from its pin, owners, jobs, approvals and chain", async () => {
    const where = thawed();
    const before = await audited(where);
    const seen = await scriptValue(
      { ...where, identity: { ...currentUser, prefix: placing(where.root) } },
      // Jobs and approvals expire, so the clock goes on from the last record.
      `Date.now = () => ${before.lastMs} + Math.round(performance.now());
      const gate = await openGate(${JSON.stringify(PATHS)});
      const [job] = await gate.jobs();
      const log = (await gate.logs(job.id)).text;
      const run = await gate.run({ owner: "ada", argv: ["echo", "thawed"] });
      const [pending] = await gate.approvals();
      await gate.approve(pending.id);
      const stillPending = await gate.approvals();
      const owners = await gate.owners();
      await gate.stop("ada");
      (await import("node:fs")).appendFileSync("${PATHS.policy}", "[limits]\\ntimeout = '1s'");
      const reopened = await openGate(${JSON.stringify(PATHS)});
      print({ job, log, run, pending, stillPending, owners, edited: await reopened.check({ argv: ["true"] }) });
      await Promise.all([gate.close(), reopened.close()]);`,
      { env: ENVIRONMENT },
    );
    expect(seen).toMatchObject({
      job: { owner: "bo", status: "exited", exitCode: 0 },
      log: "frozen\n",
      run: { status: "exited", stdout: "thawed\n" },
      // The grant is bound to the host that froze it, so grant-digest.test.ts pins its digest instead.
      pending: { owner: "ada" },
      stillPending: [],
      owners: [
        { owner: "ada", generation: 3 },
        { owner: "bo", generation: 1 },
      ],
      edited: { code: "policy-changed" },
    });
    expect((await audited(where, before.head)).decisions).toBe(before.decisions + 1);
  });

  test("undoes the last change that it holds, if it holds one", async () => {
    const where = thawed();
    const { lastMs, kinds } = await audited(where);
    expect(kinds.includes("changes")).toBe(format !== "1");
    const seen = await scriptValue(
      { ...where, identity: { ...currentUser, prefix: placing(where.root) } },
      `Date.now = () => ${lastMs} + Math.round(performance.now());
      const gate = await openGate(${JSON.stringify(PATHS)});
      const { locateLast } = await import(dist + "workspace/locate.js");
      const last = await locateLast("${PATHS.state}", "${PATHS.workspace}").catch(() => null);
      print(last && (await gate.undo(last.id)).status);
      await gate.close();`,
      { env: ENVIRONMENT },
    );
    expect(seen && readFileSync(join(where.workspace, "work"), "utf8")).toBe(
      format === "1" ? null : "frozen work\n",
    );
  });

  test("serves its token, its key's result and its place in a fleet, if it has them", async () => {
    const where = thawed();
    const { lastMs } = await audited(where);
    const seen = await scriptValue(
      { ...where, identity: { ...currentUser, prefix: placing(where.root) } },
      `Date.now = () => ${lastMs} + Math.round(performance.now());
      const { token, request, options } = ${JSON.stringify(SERVED)};
      const load = (file) => import(dist + file);
      const gate = await openGate(${JSON.stringify(PATHS)});
      const { store } = (await load("gate/gate.js")).OpenGate.contextOf(gate);
      const identity = await (await load("store/transactions/shipping.js")).gateIdentity(store);
      const service = await (await load("service/service.js")).startService(gate, { ...options, log() {} });
      const client = await (await load("client/index.js")).connect({ url: service.url, token }).catch(() => null);
      print([identity?.name, (await client?.run(request))?.stdout]);
      await service.close();`,
      { env: ENVIRONMENT },
    );
    expect(seen).toEqual(format === "1" ? [null, null] : ["frozen", "served\n"]);
    expect(await audited(where)).toMatchObject({ decisions: (await audited(thawed())).decisions });
  });

  test("has the digest for its policy file that the file has today", () => {
    const frozen = (name) => beside(join("formats", format, name));
    const [pin] = readdirSync(frozen("state/policies/pins"));
    const { digest } = JSON.parse(readFileSync(frozen(`state/policies/pins/${pin}`), "utf8"));
    expect(policyIn(frozen("policy.toml")).digest).toBe(digest);
  });
});

// A broker and an ID map exclude each other, so they have a file each. A new key gets a new file.
const DIGESTS = {
  "checkpoints.toml": "f14c335a834679101037062c60db957a52bcbcb7eafcd6b869a38a42e0b35535",
  "every-key.toml": "38122b883d49c7b7e6ebc9d2b91eb798b5abb40b8e1d18250732474864f4dccc",
  "files.toml": "a9cabff2386adeebc2963c7ec71162356e39415a31eb36b17221977effae4a1e",
  "id-maps.toml": "9ada31fb1cae38a7290eb9b703dcbe6d3b68f072c35749e09d40386ed9a18a4f",
  "limits.toml": "6d798c9c2047391dd102b783d64f965d97eff543d29bd354c90faa206be4df12",
  "network.toml": "9275842dde5c6213f43a86f8093a92c6c5ab6224440f1f63fded96aab6ef4bfb",
  "shell.toml": "442f8b907957d7a78c40c2e1945a35bd499f8a0f94991e74ddfde9dd207afcd1",
};

test.each(Object.entries(DIGESTS))("%s keeps its digest", (name, digest) => {
  expect(policyIn(beside(`policies/${name}`)).digest).toBe(digest);
});

// A baseline's absolute path is part of the digest, so it is given a fixed one.
test("extends.toml keeps its digest", () => {
  const text = (name) => readFileSync(beside(`policies/${name}`), "utf8");
  const read = (name) => ({ path: `/${name}`, text: text(name) });
  expect(parsePolicyText(text("extends.toml"), "extends.toml", read).digest).toBe(
    "619b9f908c44b7a9b333311dce60a534a8bbcc1fc7edeef5983aa90b19fc5d28",
  );
});

test("the frozen policies use every key", () => {
  const inSchema = ({ properties = {}, items }, path = "") => [
    ...Object.entries(properties).flatMap(([key, inner]) => [
      path + key,
      ...inSchema(inner, `${path}${key}.`),
    ]),
    ...(items ? inSchema(items, path) : []),
  ];
  const inValue = (value, path = "") => {
    if (Array.isArray(value)) return value.flatMap((item) => inValue(item, path));
    // The keys of set_env are the author's own.
    if (typeof value !== "object" || path === "sandbox.set_env.") return [];
    return Object.entries(value).flatMap(([key, inner]) => [path + key, ...inValue(inner, `${path}${key}.`)]);
  };
  const used = inValue(
    [...Object.keys(DIGESTS), "extends.toml"].map((name) =>
      parse(readFileSync(beside(`policies/${name}`), "utf8")),
    ),
  );
  const schema = JSON.parse(readFileSync(beside("../../policy.schema.json"), "utf8"));
  expect(new Set(used)).toEqual(new Set(inSchema(schema)));
});

function policyIn(file) {
  return parsePolicyText(readFileSync(file, "utf8"), file);
}
