import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { Tokens } from "../../src/service/tokens.js";
import { openStore } from "../../src/store/store.js";
import { claimKey, expireKeys, keepResult } from "../../src/store/transactions/request-keys.js";
import { scratch, waitFor } from "../support/index.js";
import { makeToken, recordsOf, served } from "./support.js";

const keyed = (key) => ({ "idempotency-key": key });
/** It counts its runs, and ends once `go` exists. */
const WAITS = { command: "echo ran >> runs; until [ -e go ]; do sleep 0.02; done; echo private-output" };
const runsIn = ({ workspace }) =>
  existsSync(join(workspace, "runs"))
    ? readFileSync(join(workspace, "runs"), "utf8").split("\n").length - 1
    : 0;

test("a key runs once: side by side, after its client has left, at another service and after a restart", async () => {
  const { where, url, agent, call, stop, again } = await served();
  const left = new AbortController();
  const headers = { authorization: `Bearer ${agent}`, ...keyed("k") };
  const first = fetch(`${url}/v1/run`, {
    method: "POST",
    headers,
    body: JSON.stringify(WAITS),
    signal: left.signal,
  });
  await waitFor(() => runsIn(where) === 1);
  left.abort();
  await first.catch(() => {});
  const repeats = Promise.all([1, 2, 3].map(() => call(agent, "/v1/run", WAITS, keyed("k"))));
  expect(await call(agent, "/v1/run", { argv: ["true"] }, keyed("k"))).toMatchObject({ status: 422 });
  const other = await again();
  expect(await other.call(agent, "/v1/run", WAITS, keyed("k"))).toMatchObject({ status: 409 });
  where.write("go", "");
  const [{ body: result }] = await repeats;
  expect(result).toMatchObject({ status: "exited", stdout: "private-output\n" });
  await stop();
  for (const answer of [...(await repeats), await other.call(agent, "/v1/run", WAITS, keyed("k"))])
    expect([answer.body, answer.headers.get("idempotent-replayed")]).toEqual([result, "true"]);
  expect(await other.call(agent, "/v1/start", WAITS, keyed("k"))).toMatchObject({ status: 422 });
  expect(runsIn(where)).toBe(1);

  const database = new Database(join(where.state, "state.db"), { readonly: true });
  expect(JSON.stringify(database.prepare("SELECT * FROM request_keys").all())).not.toContain(
    "private-output",
  );
  database.close();
  await other.call(makeToken(where, "another"), "/v1/run", WAITS, keyed("k"));
  expect(runsIn(where)).toBe(2);
});

test("after the service is killed mid-command, the key gives `uncertain` under the journal's id", async () => {
  const { where, agent, call, stop, again } = await served();
  const lost = call(agent, "/v1/run", WAITS, keyed("k")).catch(() => "lost");
  await waitFor(() => runsIn(where) === 1);
  await stop();
  expect(await lost).toBe("lost");
  const next = await again();
  const { body } = await waitFor(async () => {
    const answer = await next.call(agent, "/v1/run", WAITS, keyed("k"));
    return answer.status !== 409 && answer;
  });
  expect([body, runsIn(where)]).toMatchObject([{ status: "uncertain", code: "abandoned" }, 1]);
  expect(recordsOf(where).filter(({ id }) => id === body.id)).toMatchObject([
    { kind: "decision" },
    ...recordsOf(where).filter(({ id, kind }) => id === body.id && kind === "changes"),
    { kind: "outcome", status: "uncertain" },
  ]);
});

test("a refusal or a bad request does not use the key up; streams, jobs and edits are keyed too", async () => {
  const { where, agent, approver, call } = await served();
  const touch = () => call(agent, "/v1/run", { argv: ["touch", "x"] }, keyed("k"));
  expect(await call(agent, "/v1/run", { argv: [] }, keyed("k"))).toMatchObject({ status: 400 });
  await call(approver, `/v1/approvals/${(await touch()).body.approvalId}/approve`, {});
  expect((await touch()).body.status).toBe("exited");

  const twice = async (path, body) => {
    const send = async () => (await call(agent, path, body, keyed(JSON.stringify(body)))).body;
    return [await send(), await send()];
  };
  const [streamed, replayed] = await twice("/v1/start", { command: "echo ran >> runs; echo out" });
  expect(replayed).toEqual([streamed[0], streamed[2]]);
  const [job, sameJob] = await twice("/v1/run", { command: "echo ran >> runs", background: true });
  await call(agent, `/v1/jobs/${job.id}/wait`, {});
  expect([sameJob.id, runsIn(where)]).toEqual([job.id, 2]);
  where.write("text", "a");
  await twice("/v1/files/edit", { path: "text", oldText: "a", newText: "aa", replaceAll: true });
  expect(readFileSync(join(where.workspace, "text"), "utf8")).toBe("aa");
  const [whole, bare] = await twice("/v1/run", { command: "yes | head -c 5000000", maxOutputBytes: 6e6 });
  expect(whole.stdout).toHaveLength(5e6);
  expect(bare).toMatchObject({
    id: whole.id,
    stdout: "",
    truncated: true,
    notices: [{ code: "output-not-kept" }],
  });
});

test("a token's name that is given to another owner does not inherit its results", async () => {
  const { where, call } = await served();
  const send = (token) => call(token, "/v1/run", { argv: ["true"] }, keyed("k"));
  await send(makeToken(where, "tied", "agent", ["a"]));
  new Tokens(join(where.state, "tokens")).revoke("tied");
  expect(await send(makeToken(where, "tied", "agent", ["b"]))).toMatchObject({ status: 422 });
});

test("keys expire after a day, and only the newest 64 MiB of output stay", async () => {
  const store = await openStore(scratch().state);
  for (const key of ["old", "first", "second", "third"]) {
    await claimKey(store, { key, request: "", id: key });
    await keepResult(store, key, "result", "output");
  }
  const age =
    "UPDATE request_keys SET atMs = ? - 3600000 * iif(key = 'old', 25, 5 - rowid), bytes = 30 * 1024 * 1024";
  await store.database.locked("NORMAL", () => store.database.run(age, Date.now()));
  await expireKeys(store);
  expect(store.database.all("SELECT key, output FROM request_keys ORDER BY rowid")).toEqual([
    { key: "first", output: null },
    { key: "second", output: "output" },
    { key: "third", output: "output" },
  ]);
  store.leases.close();
  await store.database.close();
});
