import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { startShipping } from "../../src/audit/fleet/continuous.js";
import { pruneJournal, shipJournal } from "../../src/audit/index.js";
import { alter, auditCli } from "../audit/support.js";
import { currentUser, scratch, scriptValue, waitFor } from "../support/index.js";
import { PASSWORD } from "../support/postgres.js";
import {
  expectCopy,
  gateWith,
  grow,
  request,
  rowsOf,
  sharedServer,
  shippedRows,
  verified,
} from "./support.js";

// The server alone sees this small file system. It is mounted anew at each start.
const namespace = currentUser.uid === 0 ? ["unshare", "-m"] : ["unshare", "-cm", "--keep-caps"];
const owner = currentUser.uid === 0 ? 65534 : currentUser.uid;
const mount = `mkdir -p small && mount -t tmpfs -o size=4m,uid=${owner} tmpfs small && exec "$@"`;
// With this setting a crash would lose acknowledged records, unless shipping overrides it.
const settings = { synchronous_commit: "off", wal_writer_delay: "10s" };
const server = sharedServer({ prefix: [...namespace, "sh", "-c", mount, "sh"], settings });

/** Stands between a shipper and the server. `onSend` sees what goes out, and may say "cut" or "hang" to its answer. */
async function relay(database, onSend) {
  const sockets = new Set();
  const listener = createServer((near) => {
    const far = connect(server.port, server.host);
    let fate: string | undefined;
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket
        .on("error", () => {})
        .on("close", () => [near, far].map((each) => sockets.delete(each) && each.destroy()));
    }
    near.on("data", (bytes) => {
      fate ??= onSend(bytes.toString("latin1"));
      far.write(bytes);
    });
    far.on("data", (bytes) => {
      if (fate === undefined) near.write(bytes);
      // ReadyForQuery comes after the commit.
      else if (fate === "cut" && bytes.includes("Z\0\0\0\x05I")) near.destroy();
    });
  }).listen(0, "127.0.0.1");
  await once(listener, "listening");
  onTestFinished(() => {
    listener.close();
    for (const socket of sockets) socket.destroy();
  });
  return { url: database.url().replace(`:${server.port}/`, `:${listener.address().port}/`), sockets };
}

/** Holds each insertion of this record inside its statement, until `release`. */
async function stallAt(database, seq) {
  await database.sql(`CREATE TABLE stall AS SELECT ${seq} AS seq;
    CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      WHILE EXISTS (SELECT FROM stall WHERE seq = NEW.seq) LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN NEW; END $$;
    CREATE TRIGGER stall BEFORE INSERT ON sallyport_records FOR EACH ROW EXECUTE FUNCTION stall(); CHECKPOINT`);
  const sql = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
  return {
    reached: () => waitFor(async () => (await database.sql(sql)).length > 0),
    release: () => database.sql("DELETE FROM stall"),
  };
}

async function withBacklog(records, more = "") {
  const [where, database] = await Promise.all([gateWith(1), server.createDatabase(more)]);
  const ship = (to = database.url()) => shipJournal({ state: where.state, to });
  const { through } = await ship();
  await grow(where, records);
  return { where, database, ship, through };
}

async function shipping({ state }, to) {
  const lines = [];
  const shipper = await startShipping({ state, to, gate: "alpha", log: (line) => lines.push(line) });
  onTestFinished(() => shipper.close());
  return { shipper, lines };
}

describe("no record is lost or doubled", () => {
  it("when the server crashes in the middle of a batch", async () => {
    const { where, database, ship, through } = await withBacklog(600);
    const stall = await stallAt(database, through + 300);
    const failed = ship().catch((error) => error);
    await stall.reached();
    await server.stop("immediate");
    expect(await failed).toMatchObject({ code: "fleet-unusable" });
    await expect(ship()).rejects.toThrow(
      /^Cannot use the database at 127.0.0.1:\d+\/fleet_\d+: connect ECONNREFUSED/,
    );
    await server.start();
    expect(await shippedRows(database)).toHaveLength(through + 256);
    await stall.release();
    expect((await ship()).shipped).toBe(600 - 256);
    await server.restart("immediate");
    await expectCopy(database, where);
  });

  it("when the shipper is killed in the middle of a batch", async () => {
    const { where, database, ship, through } = await withBacklog(600);
    const stall = await stallAt(database, through + 300);
    const running = auditCli(where, "ship", "--to", database.url());
    await stall.reached();
    running.child.kill("SIGKILL");
    await running;
    // The dead shipper's statement still runs, and the next one meets it.
    await Promise.all([ship(), stall.release()]);
    await expectCopy(database, where);
  });

  it("when the acknowledgement of a commit is lost", async () => {
    const { where, database, ship, through } = await withBacklog(5);
    const { url } = await relay(database, (sent) =>
      sent.includes("INTO sallyport_records") ? "cut" : undefined,
    );
    await expect(ship(url)).rejects.toMatchObject({ code: "fleet-unusable" });
    expect(await shippedRows(database)).toHaveLength(through + 5);
    expect((await ship()).shipped).toBe(0);
    await expectCopy(database, where);
    expect((await pruneJournal({ state: where.state, before: new Date() })).removed).toBe(through + 5);
  });

  it("when the server's disk is full", async () => {
    const small = `/proc/${server.pid()}/root${server.root}/small`;
    await server.sql(`CREATE TABLESPACE small LOCATION '${server.root}/small'`);
    const { where, database, ship, through } = await withBacklog(300);
    await database.sql("ALTER TABLE sallyport_records SET TABLESPACE small");
    onTestFinished(async () => {
      await server.sql(`DROP DATABASE ${database.name} WITH (FORCE)`);
      await server.sql("DROP TABLESPACE small");
    });
    expect(() => writeFileSync(`${small}/filler`, Buffer.alloc(5 * 1024 ** 2))).toThrow("ENOSPC");
    await expect(ship()).rejects.toMatchObject({
      code: "fleet-full",
      message: expect.stringContaining("No space left"),
    });
    expect(await verified(database.url())).toMatchObject({ ok: true, records: through });
    rmSync(`${small}/filler`);
    await ship();
    await expectCopy(database, where);
  });
});

describe("continuous shipping", () => {
  it("rejects only bad options", async () => {
    const { state } = scratch();
    for (const bad of [
      { to: "db:5432" },
      { to: `mysql://u:${PASSWORD}@db/x` },
      { to: "postgres://db:port/x" },
      { gate: "a b" },
    ]) {
      const error = await startShipping({ state, to: server.url(), log: () => {}, ...bad }).catch(
        (error) => error,
      );
      expect(error).toMatchObject({
        code: "invalid-options",
        message: expect.not.stringContaining(PASSWORD),
      });
    }
  });

  it("outlasts an outage, keeps records from prune meanwhile, and ships the rest at its close", async () => {
    const [where, database] = [scratch(), await server.createDatabase()];
    await server.stop();
    const { shipper, lines } = await shipping(where, database.url());
    await request(where, ["true"], ["rm"]);
    const { length } = rowsOf(where.state);
    expect(await pruneJournal({ state: where.state, before: new Date() })).toMatchObject({
      removed: 0,
      unshippedKept: length,
    });
    await waitFor(() => shipper.status().failures >= 2);
    expect(shipper.status()).toMatchObject({ unshipped: length, lastShippedAtMs: null });
    await server.start();
    await waitFor(() => lines.at(-1) === "Shipping works again.");
    // A retry may also meet the server while it starts.
    expect(lines.filter((line) => !/the database system is/.test(line))).toEqual([
      expect.stringContaining("ECONNREFUSED"),
      "Shipping works again.",
    ]);
    expect(shipper.status()).toMatchObject({ unshipped: 0, lastShippedAtMs: expect.any(Number) });
    await grow(where, 3);
    await shipper.close();
    await expectCopy(database, where);
  });

  it("holds no connection between rounds, makes none while idle, and reports a cut journal", async () => {
    const [where, database] = await Promise.all([gateWith(3), server.createDatabase()]);
    let connections = 0;
    const { url, sockets } = await relay(database, (sent) => {
      connections += Number(sent.includes("application_name"));
    });
    const { lines } = await shipping(where, url);
    // One round ships, and one checks the whole journal.
    await waitFor(() => connections === 2 && sockets.size === 0);
    await sleep(4100);
    expect([connections, lines]).toEqual([2, []]);
    alter(where.state, (rows) => rows.slice(0, -1));
    await waitFor(() => lines.length > 0);
    expect(lines[0]).toContain("its tail was cut");
    expect((await verified(database.url())).faults).toMatchObject([{ kind: "conflict" }]);
  });

  it("lets a gate work, and its process end, while the server hangs", async () => {
    const { where, database, ship } = await withBacklog(3);
    const { url } = await relay(database, (sent) => (sent.includes("sallyport_format") ? "hang" : undefined));
    const silent = await relay(database, () => "hang");
    const source = `
      const { startShipping } = await import(dist + "audit/fleet/continuous.js");
      const lines = [];
      const shipper = await startShipping({ state, to: ${JSON.stringify(url)}, log: (line) => lines.push(line) });
      const gate = await openGate({ policy: { default: "deny" }, state, workspace });
      const { code } = await gate.run({ argv: ["true"] });
      await Promise.all([gate.close(), shipper.close()]);
      print({ code, lines, ...shipper.status() });`;
    const [result, error] = await Promise.all([
      scriptValue(where, source),
      ship(silent.url).catch((error) => error),
    ]);
    // No failure: neither the request nor the close waited for the query's own timeout.
    expect(result).toMatchObject({
      code: "policy-denied",
      failures: 0,
      lines: [expect.stringContaining("Not yet shipped: 4")],
    });
    expect(error.message).toContain("it did not answer in time");
  });
});
