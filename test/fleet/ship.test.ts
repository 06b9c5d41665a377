import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import pg from "pg";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import {
  acknowledgeFaults,
  pruneJournal,
  recoverState,
  setUpFleet,
  shipJournal,
  stopShipping,
} from "../../src/audit/index.js";
import { openGate } from "../../src/index.js";
import { chainHash } from "../../src/store/journal.js";
import { WriteAheadLog } from "../../src/store/wal.js";
import { alter, auditCli, audited, copyOf, rewrite } from "../audit/support.js";
import { thaw } from "../frozen/place.js";
import { scratch, waitFor } from "../support/index.js";
import { PASSWORD } from "../support/postgres.js";
import {
  auditorCli,
  expectCopy,
  gateWith,
  grow,
  inFleet,
  inSqlite,
  POLICY,
  replayed,
  request,
  rowsOf,
  sharedServer,
  shippedRows,
  verified,
} from "./support.js";

const server = sharedServer();
const ship = ({ state }, database, more = {}) => shipJournal({ state, to: database.url(), ...more });
const pruneAll = ({ state }) => pruneJournal({ state, before: new Date(Date.now() + 1) });
const faultsOf = async (database) => (await verified(database.url())).faults;

async function shippedGate(refusals = 5) {
  const [where, database] = await Promise.all([gateWith(refusals), server.createDatabase()]);
  const { gateId } = await ship(where, database, { gate: "alpha" });
  return { where, database, gateId, before: rowsOf(where.state) };
}

describe("shipping", () => {
  const formats = fileURLToPath(new URL("../frozen/formats", import.meta.url));
  it.each(readdirSync(formats))(
    "copies a folder of format %s, which then reads as it does at home",
    async (format) => {
      const [where, database] = [scratch(), await server.createDatabase()];
      thaw(join(formats, format), where.root);
      const { gateId, shipped } = await ship(where, database);
      expect(shipped).toBe(rowsOf(where.state).length);
      await expectCopy(database, where);
      const read = async (audit) => {
        const records = [];
        for await (const record of audit.log({ decision: "allow" })) records.push(record);
        const { html: _, ...report } = await audit.report();
        const entry = await audit.entry(records.find(({ kind }) => kind === "decision").id);
        const all = [
          records,
          entry,
          report,
          await audit.replay(),
          await audit.replayAgainst({ default: "deny" }),
        ];
        return JSON.parse(JSON.stringify(all, (key, value) => (/^gate(Id)?$/.test(key) ? undefined : value)));
      };
      const home = await audited(where.state, read);
      expect(home[3].decisions).toBeGreaterThan(10);
      expect(await inFleet(database.url(), read)).toEqual(home);
      const { head } = await audited(where.state, (audit) => audit.verify());
      expect(await verified(database.url())).toMatchObject({
        ok: true,
        records: shipped,
        gates: [{ gateId, head }],
      });
    },
  );

  it("adds only what is new, and keeps any text as it is", async () => {
    const { where, database } = await shippedGate();
    expect((await ship(where, database)).shipped).toBe(0);
    const words = [
      "'); DROP TABLE sallyport_records; --",
      "\\x00 \\ $1 \r\n",
      "\0",
      "\ud800",
      "é😀\u2028\ufeff",
      "x".repeat(3e6),
    ];
    await grow(where, words.length, (record, at) => record.request.invocation.argv.push(words[at]));
    expect(await ship(where, database, { gate: "other" })).toMatchObject({
      gate: "alpha",
      shipped: words.length,
      notices: ["This folder first shipped as alpha, and keeps that name."],
    });
    await expectCopy(database, where);
    expect(await verified(database.url())).toMatchObject({ ok: true, records: rowsOf(where.state).length });
  });

  it("ships each record once when several gates, and several shippers of each, begin together", async () => {
    const [database, ...gates] = await Promise.all([server.createDatabase(), gateWith(700), gateWith(3)]);
    const results = await Promise.all([0, 0, 0, 1, 1, 1].map((at) => ship(gates[at], database)));
    for (const [at, where] of gates.entries()) {
      const own = results.slice(3 * at, 3 * at + 3);
      expect(own.reduce((sum, { shipped }) => sum + shipped, 0)).toBe(rowsOf(where.state).length);
      await expectCopy(database, where, own[0].gateId);
    }
    expect(await verified(database.url())).toMatchObject({ ok: true, gates: [{}, {}] });
  });

  it("sends no record before the journal is flushed", async () => {
    const { where, database, before } = await shippedGate();
    await grow(where, 3);
    const flush = vi.spyOn(WriteAheadLog.prototype, "flush").mockRejectedValue(new Error("no power"));
    onTestFinished(() => flush.mockRestore());
    await expect(ship(where, database)).rejects.toThrow("could not be flushed");
    expect(await shippedRows(database)).toEqual(before);
  });

  it("tells two volumes of one name apart", async () => {
    const { database, gateId } = await shippedGate();
    await ship(await gateWith(2), database, { gate: "alpha" });
    await ship(await gateWith(2), database, { gate: "beta" });
    expect(await verified(database.url(), "alpha")).toMatchObject({
      ok: true,
      gates: [{ gateId }, { gate: "alpha" }],
    });
    expect((await verified(database.url(), gateId.slice(0, 8))).gates).toHaveLength(1);
    await expect(verified(database.url(), "gamma")).rejects.toMatchObject({ code: "not-found" });
  });

  it("finds its identity again in what it has shipped", async () => {
    const { where, database, gateId } = await shippedGate();
    inSqlite(where.state, (sqlite) => sqlite.exec("DELETE FROM facts"));
    expect(await ship(where, database, { gate: "alpha" })).toMatchObject({ gateId, shipped: 0 });
  });

  it("fills a database that was restored from an older backup", async () => {
    const { where, database } = await shippedGate();
    const backup = await server.createDatabase(`TEMPLATE ${database.name}`);
    await grow(where, 4);
    await ship(where, database);
    expect((await ship(where, backup)).shipped).toBe(4);
    await expectCopy(backup, where);
  });
});

describe("pruning", () => {
  it("keeps what is not yet shipped, until shipping is stopped", async () => {
    const { where, database, before } = await shippedGate();
    await request(where, ["true"]);
    const unshipped = rowsOf(where.state).length - before.length;
    expect(await pruneAll(where)).toMatchObject({ removed: before.length, unshippedKept: unshipped });
    expect((await ship(where, database)).shipped).toBe(unshipped + 1);
    expect(await faultsOf(database)).toEqual([]);
    expect(await replayed(database.url())).toMatchObject({ ok: true, same: 6 });
    await request(where, ["rm"]);
    expect(await stopShipping({ state: where.state })).toEqual({ wasShipping: true });
    await pruneAll(where);
    expect(rowsOf(where.state)).toHaveLength(1);
  });

  it("before the first shipping leaves a journal that verifies and replays", async () => {
    const [where, database] = [await gateWith(3), await server.createDatabase()];
    const gate = await openGate({ policy: POLICY, state: where.state, workspace: where.workspace });
    onTestFinished(() => gate.close());
    await gate.run({ owner: "named", argv: ["true"] });
    const { prunedThrough } = await pruneAll(where);
    // Its generation is explained only by what the pruning carried over.
    await gate.run({ owner: "named", argv: ["true"] });
    await ship(where, database);
    expect(await verified(database.url())).toMatchObject({
      ok: true,
      gates: [{ beginsAfter: prunedThrough }],
    });
    expect(await replayed(database.url())).toMatchObject({ ok: true, same: 1 });
  });

  it("of records that a restored database lacks is reported as a loss, until that is acknowledged", async () => {
    const { where, database, before } = await shippedGate();
    const backup = await server.createDatabase(`TEMPLATE ${database.name}`);
    await grow(where, 4);
    await ship(where, database);
    await pruneAll(where);
    const message = expect.stringContaining(
      `Records ${before.length + 1} to ${before.length + 4} are not in the database`,
    );
    expect(await ship(where, backup)).toMatchObject({ shipped: 1, notices: [message] });
    expect(await faultsOf(backup)).toMatchObject([{ kind: "lost", gate: "alpha", message }]);
    await acknowledgeFaults({ to: backup.url(), gate: "alpha" });
    expect(await faultsOf(backup)).toEqual([]);
  });
});

describe("a gate that changes what it has shipped", () => {
  const edit = (body) => body.replace('"rm"', '"ls"');
  it.each([
    [
      "recomputes its chain",
      "rewritten",
      (state) => rewrite(state, (all) => all.map((record) => JSON.parse(edit(JSON.stringify(record))))),
    ],
    ["drops a record and recomputes", "rewritten", (state) => rewrite(state, (all) => all.toSpliced(-3, 1))],
    ["cuts its tail", "cut", (state) => alter(state, (rows) => rows.slice(0, -2))],
    ["empties its journal", "cut", (state) => alter(state, () => [])],
    [
      "edits a record alone",
      "broken",
      (state) => alter(state, (rows) => rows.map((row) => ({ ...row, body: edit(row.body) }))),
    ],
    ["removes a record alone", "broken", (state) => alter(state, (rows) => rows.toSpliced(-3, 1))],
  ])("is caught if it %s", async (_, kind, change) => {
    const { where, database, before } = await shippedGate();
    change(where.state);
    for (const _again of [1, 2])
      await expect(ship(where, database)).rejects.toMatchObject({ code: "fleet-conflict" });
    expect(await shippedRows(database)).toEqual(before);
    expect(await database.sql("SELECT kind FROM sallyport_conflicts")).toEqual([{ kind }]);
    expect(await verified(database.url())).toMatchObject({
      ok: false,
      faults: [{ kind: "conflict", gate: "alpha" }],
      gates: [{ ok: false }],
    });
  });

  it("cannot hide a rewriting behind a pruning", async () => {
    const { where, database } = await shippedGate();
    rewrite(where.state, (all) => all.slice(0, -1));
    await grow(where, 3);
    expect((await pruneAll(where)).removed).toBe(0);
    await stopShipping({ state: where.state });
    await pruneAll(where);
    await ship(where, database);
    expect(await faultsOf(database)).toMatchObject([{ kind: "lost" }]);
  });

  it("cannot hide an edit behind a recovery, or a rewriting behind a new gate", async () => {
    const { where, database, gateId } = await shippedGate();
    alter(where.state, (rows) => void Object.assign(rows.at(-2), { body: edit(rows.at(-2).body) }));
    await recoverState({ state: where.state });
    await ship(where, database);
    expect(await faultsOf(database)).toMatchObject([
      { kind: "conflict", message: expect.stringContaining("edited") },
    ]);
    await acknowledgeFaults({ to: database.url(), gate: "alpha" });
    expect(await faultsOf(database)).toEqual([]);
    rewrite(where.state, (all) => all.slice(0, -1));
    await ship(where, database, { anew: true });
    expect(await faultsOf(database)).toMatchObject([{ kind: "conflict", gateId }]);
  });

  it("may be a copy, which goes on as a new gate with no record twice", async () => {
    const { where, database, before, gateId } = await shippedGate();
    const copy = copyOf(where.state);
    await Promise.all([grow(where, 2), grow(copy, 3)]);
    await ship(where, database);
    await expect(ship(copy, database)).rejects.toThrow(`from record ${before.length + 1} on`);
    const renewed = await ship(copy, database, { anew: true, gate: "copy" });
    expect(await shippedRows(database, renewed.gateId)).toEqual(rowsOf(copy.state).slice(before.length));
    await expectCopy(database, where, gateId);
    expect(await faultsOf(database)).toMatchObject([{ kind: "conflict" }]);
    await acknowledgeFaults({ to: database.url(), gate: "alpha" });
    expect(await faultsOf(database)).toEqual([]);
    expect(await replayed(database.url())).toMatchObject({ ok: true, same: 10 });
  });
});

describe("a recovery", () => {
  /** Zeroes the page of the file that holds this record. */
  function damage({ state }, { hash }) {
    inSqlite(state, (sqlite) => sqlite.exec("VACUUM"));
    const bytes = readFileSync(join(state, "state.db"));
    const page = Math.floor(bytes.indexOf(`${hash}{"kind"`) / 4096) * 4096;
    writeFileSync(join(state, "state.db"), bytes.fill(0, page, page + 4096));
  }

  it.each([
    ["shipped records", 10, "may have been lost"],
    ["unshipped records", 30, "are not in the database, and the gate no longer has them"],
  ])("that lost %s lets shipping go on", async (_, place, said) => {
    const { where, database, before } = await shippedGate(20);
    await grow(where, 20);
    damage(where, rowsOf(where.state)[place]);
    expect((await recoverState({ state: where.state })).journal.lost).toHaveLength(1);
    await ship(where, database);
    expect(await shippedRows(database)).toEqual([
      ...before,
      ...rowsOf(where.state).filter(({ seq }) => seq > before.length),
    ]);
    const faults = await faultsOf(database);
    expect(new Set(faults.map(({ kind }) => kind))).toEqual(new Set(["lost"]));
    expect(faults[0].message).toContain(said);
    await acknowledgeFaults({ to: database.url(), gate: "alpha" });
    expect(await faultsOf(database)).toEqual([]);
  });

  it("that lost the shipped tail begins a new chain, and the database keeps both", async () => {
    const { where, database, before } = await shippedGate(20);
    damage(where, before.at(-1));
    const { seq } = (await recoverState({ state: where.state })).journal;
    await grow(where, 10);
    expect((await pruneAll(where)).removed).toBe(0);
    expect((await ship(where, database)).notices).toEqual([
      expect.stringContaining(`its records ${seq} to ${before.length}`),
    ]);
    expect(await shippedRows(database)).toEqual([...before, ...rowsOf(where.state).slice(seq - 1)]);
    expect(await faultsOf(database)).toMatchObject([{ kind: "lost" }, { kind: "lost" }]);
  });

  it("is needed before a record that fails its hash is shipped", async () => {
    const { where, database, before } = await shippedGate();
    await grow(where, 4);
    alter(
      where.state,
      (rows) => void Object.assign(rows.at(-2), { body: rows.at(-2).body.replace('"rm"', '"ls"') }),
    );
    await expect(ship(where, database)).rejects.toThrow(`broken chain at record ${before.length + 3}`);
    await recoverState({ state: where.state });
    await ship(where, database);
    await expectCopy(database, where);
    expect((await faultsOf(database)).map(({ kind }) => kind)).toEqual(["conflict", "lost", "conflict"]);
  });
});

describe("the database", () => {
  it("lets a writer only append to its own gates, and a reader only read", async () => {
    await server.createLogin("keeper", "CREATEROLE");
    const database = await server.createDatabase("OWNER keeper");
    for (const _again of [1, 2]) await setUpFleet({ to: database.url("keeper") });
    for (const login of ["one", "two"]) await server.createLogin(login, "IN ROLE sallyport_writer");
    await server.createLogin("auditor", "IN ROLE sallyport_reader");
    const [mine, theirs] = await Promise.all([gateWith(3), gateWith(3)]);
    const { gateId } = await shipJournal({ state: mine.state, to: database.url("one"), gate: "mine" });
    const other = (await shipJournal({ state: theirs.state, to: database.url("two") })).gateId;
    const as = async (login) => {
      const client = new pg.Client(database.url(login)).on("error", () => {});
      await client.connect();
      onTestFinished(() => client.end());
      return (text, values) =>
        client.query(text, values).then(
          ({ rows }) => rows,
          ({ code }) => code,
        );
    };
    const [writer, reader] = [await as("one"), await as("auditor")];
    const [DENIED, REFUSED] = ["42501", "23514"];
    for (const table of ["gates", "chains", "records", "documents", "conflicts"].map(
      (name) => `sallyport_${name}`,
    )) {
      for (const sql of [writer, reader])
        for (const change of [
          `UPDATE ${table} SET gate = gate`,
          `DELETE FROM ${table}`,
          `TRUNCATE ${table} CASCADE`,
          `DROP TABLE ${table} CASCADE`,
          `ALTER TABLE ${table} DISABLE TRIGGER USER`,
        ])
          expect(await sql(change), change).toBe(DENIED);
      expect(await writer(`SELECT gate FROM ${table} WHERE gate <> $1`, [gateId])).toEqual([]);
    }
    expect(await writer("SELECT body FROM sallyport_records")).toBe(DENIED);
    expect(await writer("INSERT INTO sallyport_gates (gate, login) VALUES (gen_random_uuid(), 'two')")).toBe(
      DENIED,
    );
    expect(await writer("INSERT INTO sallyport_conflicts VALUES ($1, 'cut', 1)", [other])).toBe(DENIED);
    expect(await writer("INSERT INTO sallyport_documents VALUES ($1, 'view', 'a', '{}')", [other])).toBe(
      DENIED,
    );
    expect(await writer("INSERT INTO sallyport_chains VALUES ($1, 2, 0, NULL, 'null')", [other])).toBe(
      DENIED,
    );

    const append = (sql, gate, where, step = 1, previous = undefined) => {
      const { seq, hash } = rowsOf(where.state).at(-1);
      const values = [gate, seq + step, chainHash(previous ?? hash, seq + step, "{}")];
      return sql(
        "INSERT INTO sallyport_records (gate, chain, seq, hash, body) VALUES ($1, 1, $2, $3, '{}')",
        values,
      );
    };
    expect(await append(writer, gateId, mine, 2)).toBe(REFUSED);
    expect(await append(writer, gateId, mine, 1, "f".repeat(64))).toBe(REFUSED);
    expect(await append(writer, other, theirs)).toBe(REFUSED);
    expect(await append(reader, gateId, mine)).toBe(DENIED);
    await writer(
      "CREATE TEMP TABLE sallyport_chains AS SELECT $1::uuid gate, 1 chain, NULL after_hash, generate_series(0, 99) after_seq".replace(
        "$1",
        `'${gateId}'`,
      ),
    );
    expect(await append(writer, gateId, mine, 2)).toBe(REFUSED);
    await expect(shipJournal({ state: theirs.state, to: database.url("one") })).rejects.toThrow(
      "belongs to another login",
    );
    await expect(verified(database.url("one"))).rejects.toThrow("permission denied");
    await expect(acknowledgeFaults({ to: database.url("one"), gate: "mine" })).rejects.toThrow(
      "permission denied",
    );
    await expect(setUpFleet({ to: database.url("one") })).rejects.toThrow("Only keeper");
    await expect(setUpFleet({ to: database.url("keeper"), writer: "keeper" })).rejects.toThrow(
      "cannot be limited",
    );
    expect(await verified(database.url("auditor"))).toMatchObject({
      ok: true,
      gates: [{ login: "one" }, { login: "two" }],
    });

    alter(mine.state, (rows) => rows.slice(0, -1));
    await expect(shipJournal({ state: mine.state, to: database.url("one") })).rejects.toThrow(
      "now records this conflict",
    );
    // The control: the same statement passes with the right number and hash.
    expect(await append(await as("two"), other, theirs)).toEqual([]);
    expect((await verified(database.url("auditor"))).faults).toMatchObject([
      { kind: "conflict" },
      { kind: "unreplayable" },
    ]);
    await expect(inFleet(database.url("auditor"), (fleet) => fleet.report())).rejects.toThrow(
      `Gate ${other.slice(0, 8)}: Record`,
    );
  });

  it("needs only a login that may create tables", async () => {
    const [where, database] = [await gateWith(2), await server.createDatabase()];
    await server.createLogin("plain");
    const attempt = () => shipJournal({ state: where.state, to: database.url("plain") });
    await database.sql("REVOKE CREATE ON SCHEMA public FROM PUBLIC");
    await expect(attempt()).rejects.toThrow(/search path.*audit setup/);
    await database.sql("GRANT CREATE ON SCHEMA public TO plain");
    await attempt();
    await expectCopy(database, where);
  });

  it("is refused untouched if it is newer, or cannot hold every character", async () => {
    const { where, database, before } = await shippedGate();
    await grow(where, 1);
    await database.sql("UPDATE sallyport_format SET version = 2");
    for (const call of [
      () => ship(where, database),
      () => verified(database.url()),
      () => setUpFleet({ to: database.url() }),
    ])
      await expect(call()).rejects.toThrow("has format 2, and this Sallyport knows 1. Upgrade Sallyport.");
    expect(await shippedRows(database)).toEqual(before);
    await expect(
      ship(where, await server.createDatabase("ENCODING LATIN1 TEMPLATE template0")),
    ).rejects.toThrow("need UTF8");
  });

  it.each([
    ["edited", "UPDATE sallyport_records SET body = replace(body, 'rm', 'ls') WHERE seq = 4"],
    ["removed", "DELETE FROM sallyport_records WHERE seq BETWEEN 4 AND 290"],
    [
      "unreplayable",
      "UPDATE sallyport_documents SET body = replace(body, 'deny', 'ask') WHERE kind = 'policy'",
    ],
    ["unreplayable", "DELETE FROM sallyport_documents WHERE kind = 'view'"],
  ])("shows its owner's changes as %s: %s", async (kind, sql) => {
    const { database } = await shippedGate(300);
    await database.sql(sql);
    expect(await faultsOf(database)).toMatchObject([{ kind, gate: "alpha" }]);
  });

  it("shows a cut tail to an auditor who kept the head", async () => {
    const { database, before } = await shippedGate();
    const check = () => inFleet(database.url(), (fleet) => fleet.verify({ head: before.at(-1).hash }));
    expect((await check()).ok).toBe(true);
    await database.sql("DELETE FROM sallyport_records WHERE seq = $1", [before.length]);
    expect((await check()).faults).toMatchObject([{ kind: "head-missing" }]);
  });
});

describe("a gate's malformed record", () => {
  const NO_TEXT = { toString: 1 };
  /** Appends records that match their hashes, as any writer can. */
  async function plant(database, gateId, ...records) {
    for (const record of records) {
      const [last, body] = [(await shippedRows(database, gateId)).at(-1), JSON.stringify(record)];
      await database.sql(
        "INSERT INTO sallyport_records (gate, chain, seq, hash, body) VALUES ($1, 1, $2, $3, $4)",
        [gateId, last.seq + 1, chainHash(last.hash, last.seq + 1, body), body],
      );
    }
  }

  it("is named and left out, and the rest of the fleet is audited", async () => {
    const { database, gateId, before } = await shippedGate(1);
    await ship(await gateWith(1), database, { gate: "beta" });
    const model = JSON.parse(before.at(-1).body);
    const { id, atMs, request } = model;
    await plant(
      database,
      gateId,
      { kind: "decision" },
      { ...model, request: { ...request, owner: NO_TEXT } },
      { ...model, request: { ...request, envNames: 7 } },
      { kind: "outcome", id, atMs, notices: [], status: NO_TEXT },
      { kind: "answer", id, atMs, approver: { via: NO_TEXT } },
      { kind: "input", id, atMs, destination: "a" },
      { ...model, id: undefined },
      { kind: "network", id, atMs, destination: NO_TEXT, reason: NO_TEXT },
      { kind: "recovery", atMs, gaps: [{ from: 1, to: 1, seal: NO_TEXT }], incomplete: [], carried: [] },
      { ...model, id: "later", request: { ...request, owner: "afterwards" } },
    );
    await database.sql("UPDATE sallyport_chains SET carried = '5' WHERE gate = $1", [gateId]);
    const desk = scratch();
    const candidate = desk.write("next.toml", 'default = "allow"');
    const [verify, ...others] = await Promise.all(
      [["verify"], ["log"], ["report"], ["replay", "--against", candidate], ["replay"]].map((args) =>
        auditorCli(desk, ...args, "--from", database.url()),
      ),
    );
    expect(verify).toMatchObject({ exitCode: 1, stdout: expect.stringMatching(/^beta .* yes /m) });
    for (const { exitCode, stderr } of others)
      expect([exitCode, stderr]).toEqual([1, expect.stringMatching(/^.*Gate alpha: .*left out.*\n$/)]);
    const [log, report, against, replay] = others.map(({ stdout }) => stdout);
    expect(log).toMatch(/afterwards[\s\S]*^beta .*rm /m);
    for (const text of ["afterwards", "gate beta", "of these gates: alpha."]) expect(report).toContain(text);
    expect(against).toContain("on gate beta");
    expect(replay).toContain("3 same");
  });

  it("is a fault again after an earlier one was acknowledged", async () => {
    const { database, gateId, before } = await shippedGate(1);
    await plant(database, gateId, {});
    await acknowledgeFaults({ to: database.url(), gate: "alpha" });
    expect(await faultsOf(database)).toEqual([]);
    await plant(database, gateId, {});
    expect(await faultsOf(database)).toMatchObject([{ kind: "unreplayable", seq: before.length + 2 }]);
  });

  it("cannot hold up the report by undoing itself", async () => {
    const { database, gateId, before } = await shippedGate(1);
    const model = JSON.parse(before.at(-1).body);
    const { id, atMs, request } = model;
    const outcome = { kind: "outcome", id, atMs, notices: [], status: "exited" };
    await plant(database, gateId, { ...model, request: { ...request, undo: id } }, outcome);
    const { stdout } = await auditorCli(scratch(), "report", "--from", database.url());
    expect(stdout).toContain(`undone by ${id.slice(0, 8)}`);
  });
});

describe("reading a fleet", () => {
  it("follows new records and new gates", async () => {
    const { where, database, before } = await shippedGate();
    const [seen, stop] = [[], new AbortController()];
    const following = inFleet(database.url(), async (fleet) => {
      for await (const { gate, seq } of fleet.log({ follow: true, signal: stop.signal }))
        seen.push(`${gate} ${seq}`);
    });
    await waitFor(() => seen.length === before.length);
    await grow(where, 1);
    await ship(where, database);
    const { shipped } = await ship(await gateWith(1), database, { gate: "beta" });
    await waitFor(() => seen.includes(`beta ${shipped}`));
    stop.abort();
    await following;
    expect([new Set(seen).size, seen.length]).toEqual(Array(2).fill(before.length + 1 + shipped));
  });

  it("reports the newest requests of any gate", async () => {
    const [database, busy] = await Promise.all([server.createDatabase(), gateWith(5001)]);
    await ship(busy, database, { gate: "z-busy" });
    await ship(await gateWith(1), database, { gate: "a-late" });
    const { html, requests, shown } = await inFleet(database.url(), (fleet) => fleet.report());
    expect([requests, shown, html.match(/gate [a-z-]+(?=<\/small>)/)[0]]).toEqual([
      5002,
      5000,
      "gate a-late",
    ]);
  });

  it("names the gate in the command line's output", async () => {
    const [database, one, two] = await Promise.all([server.createDatabase(), gateWith(1), gateWith(1)]);
    const [id] = await request(one, ["echo", "hello"]);
    const [url, desk] = [database.url(), scratch()];
    expect((await auditorCli(desk, "verify", "--from", url)).stderr).toContain("No gate has shipped");
    expect((await auditCli(one, "ship", "--to", url, "--gate", "one")).stdout).toMatch(
      /^Shipped \d+ records of gate one/,
    );
    await ship(two, database, { gate: "two" });
    const candidate = desk.write("next.toml", 'default = "deny"');
    const [log, entry, verify, replay, against, report] = await Promise.all(
      [
        ["log"],
        ["log", id],
        ["verify"],
        ["replay", "--gate", "two"],
        ["replay", "--against", candidate],
        ["report", "-o", "page.html"],
      ].map((args) => auditorCli(desk, ...args, "--from", url)),
    );
    expect(log.stdout).toMatch(/^one .*echo hello\n[\s\S]*^two .*rm /m);
    expect(entry.stdout).toMatch(/decision at .* on gate one/);
    expect(verify).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(/^one .*\ntwo .*\nEvery chain holds/m),
    });
    expect(replay.stdout).toContain("1 decisions: 1 same");
    expect(against).toMatchObject({
      exitCode: 1,
      stdout: expect.stringContaining(`${id.slice(0, 8)} on gate one (echo)`),
    });
    expect(report.exitCode).toBe(0);
    expect(readFileSync(join(desk.workspace, "page.html"), "utf8")).toContain("gate two");
    expect(readdirSync(desk.home)).toEqual([]);

    alter(two.state, (rows) => rows.slice(0, -1));
    expect(await auditCli(two, "ship", "--to", url)).toMatchObject({
      exitCode: 125,
      stderr: expect.stringContaining("its tail was cut"),
    });
    expect(await auditorCli(desk, "verify", "--from", url)).toMatchObject({
      exitCode: 1,
      stdout: expect.stringContaining("conflict: gate two:"),
    });
  });
});

it("never prints or stores a password", async () => {
  const { where, database } = await shippedGate();
  const url = database.url();
  const outputs = await Promise.all(
    [
      ["ship", "--to", url.replace(PASSWORD, `${PASSWORD}-wrong`), "--json"],
      ["ship", "--to", url.replace(PASSWORD, `${server.port}/${PASSWORD}`)],
      ["ship", "--to", url, "--to", url],
      ["ship", `--from=${url}`],
      ["ship", url],
      ["verify", "--from", url, "--gate", url],
    ].map((args) => auditCli(where, ...args)),
  );
  expect(outputs.map(({ exitCode }) => exitCode)).toEqual(outputs.map(() => 125));
  expect(outputs[0].stdout).toContain("password authentication failed");
  expect(JSON.stringify(outputs)).not.toContain(PASSWORD);
  const files = readdirSync(where.state, { recursive: true }).map((name) => join(where.state, name));
  expect(files.filter((file) => statSync(file).isFile() && readFileSync(file).includes(PASSWORD))).toEqual(
    [],
  );
});

it("makes no state folder for a misspelt path", async () => {
  const { state } = scratch();
  await expect(shipJournal({ state, to: server.url() })).rejects.toMatchObject({ code: "not-found" });
  expect(existsSync(state)).toBe(false);
});
