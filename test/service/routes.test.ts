// One service, and every route of it, with each answer held against the OpenAPI document.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ROUTES } from "../../src/service/routes/index.js";
import { cliArgv, lastingScratch, runProgram, uniqueMarker, waitFor } from "../support/index.js";
import { ASKS_ABOUT_TOUCH, lastingService, makeToken, recordsOf } from "./support.js";

const where = lastingScratch();
const policy = where.write("../policy.toml", `${ASKS_ABOUT_TOUCH}[entry]\noccupied = true\n`);
const [agent, ada] = [makeToken(where, "agent"), makeToken(where, "ada", "approver")];
const [teamA, onlyB] = [
  makeToken(where, "team-a", "agent", ["a/*"]),
  makeToken(where, "only-b", "agent", ["b"]),
];
const answered = new Set();
let [service, document, ajv] = [];

beforeAll(async () => {
  service = await lastingService(where, ["--policy", policy]);
  document = (await service.call("", "/openapi.json")).body;
  // A field that the document lacks is a fault too.
  const closed = (_key, value) => (value?.properties ? { additionalProperties: false, ...value } : value);
  ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(
    JSON.parse(JSON.stringify(document), closed),
    "api",
  );
});
afterAll(async () => {
  await service.stop("SIGTERM");
  where.remove();
});

/** Gives the body of an answer that must succeed. */
async function ok(token, path, body?, headers?) {
  const answer = await service.call(token, path, body, headers);
  expect(answer, answer.text).toMatchObject({ status: 200 });
  const route = Object.keys(document.paths).find((each) =>
    new RegExp(`^${each.replace("{id}", "[^/]+")}($|\\?)`).test(path),
  );
  const type = answer.headers.get("content-type");
  const pointer = [route, body === undefined ? "get" : "post", "responses", "200", "content", type, "schema"];
  const validate = ajv.getSchema(
    `api#/paths/${pointer.map((step) => encodeURIComponent(step.replaceAll("/", "~1"))).join("/")}`,
  );
  for (const value of type.endsWith("ndjson") ? answer.body : [answer.body])
    expect(validate(value) || [value, validate.errors]).toBe(true);
  if (token !== ada) expect(answer.text).not.toMatch(/"remedy"|"suggestedRule":"|"always"|sallyport approve/);
  answered.add(route);
  return answer.body;
}

const fault = async (...args) => {
  const { status, body } = await service.call(...args);
  return [status, body?.error?.code];
};
const tokenCli = (...words) =>
  runProgram(where, [...cliArgv(where), "token", ...words, "--state", where.state]);
const has = (path) => existsSync(join(where.workspace, path));

test("every route refuses a missing or wrong token, and an approver's route refuses an agent", async () => {
  for (const { method, path, role } of ROUTES) {
    const [url, body] = [path.replace(":id", "x"), method === "POST" ? {} : undefined];
    for (const token of ["", `${agent}0`])
      expect(await fault(token, url, body), path).toEqual([401, "unauthorized"]);
    if (role === "approver") expect(await fault(agent, url, body), path).toEqual([403, "forbidden"]);
  }
  expect(ROUTES.filter(({ role }) => role === "approver").map(({ path }) => path.split("/").at(-1))).toEqual([
    ...["approve", "deny", "grants", "undo", "accept", "discard", "gc", "doctor"],
  ]);
});

test("runs a command, with bytes in and out", async () => {
  const request = { argv: ["cat"], stdinBase64: "/wA=" };
  expect(await ok(agent, "/v1/run", request)).toMatchObject({ status: "exited", stdoutBase64: "/wA=" });
  expect(await ok(agent, "/v1/start", { command: "echo out; exit 3" })).toMatchObject([
    { type: "started", stdin: false },
    { type: "stdout", base64: btoa("out\n") },
    { type: "result", result: { exitCode: 3 } },
  ]);
});

test("only an approver is told a remedy", async () => {
  for (const path of ["/v1/check", "/v1/run"]) {
    expect(await ok(agent, path, { argv: ["wget"] })).toMatchObject({ code: "policy-denied" });
    expect(await ok(ada, path, { argv: ["wget"] })).toHaveProperty("remedy");
  }
  const { notices } = await ok(agent, "/v1/run", { command: "sleep 99 &" });
  expect(notices).toEqual([{ code: "leftovers-ended", message: expect.any(String) }]);
});

test("an approval is recorded under the token's name, whatever name is sent", async () => {
  const request = { argv: ["touch", "asked"] };
  const { approvalId } = await ok(agent, "/v1/run", request);
  expect(await ok(agent, "/v1/approvals")).toMatchObject([{ id: approvalId, suggestedRule: null }]);
  expect(await fault(agent, `/v1/approvals/${approvalId}/decline`, {})).toEqual([404, "not-found"]);
  expect(await ok(ada, "/v1/approvals")).toMatchObject([
    { always: { covers: [expect.stringContaining("rule touch")] } },
  ]);
  await ok(ada, `/v1/approvals/${approvalId}/approve`, { always: true, by: "grace", reason: "routine" });
  expect([(await ok(agent, "/v1/run", request)).status, has("asked")]).toEqual(["exited", true]);
  expect(await ok(ada, "/v1/grants")).toMatchObject([
    { by: "ada", via: "service", reason: "For grace: routine" },
  ]);
  await ok(ada, `/v1/approvals/${approvalId}/deny`, "");
  const { id } = await ok(agent, "/v1/propose", { request, reference: "call-1" });
  await ok(agent, `/v1/approvals/${id}/decline`, {});
  const approvers = recordsOf(where).flatMap(({ kind, approver }) => (kind === "answer" ? approver.by : []));
  expect(approvers).toEqual(["ada", "ada", "agent"]);
});

test("changes, undo and held files need an approver for a diff or a decision, who is recorded", async () => {
  const { id } = await ok(agent, "/v1/run", { command: "echo x > made" });
  expect(await ok(agent, `/v1/entries/${id}/changes`)).toMatchObject({ added: ["made"] });
  expect(await fault(agent, `/v1/entries/${id}/changes?diff=true`)).toEqual([403, "forbidden"]);
  expect((await ok(ada, `/v1/entries/${id}/changes?diff=true`)).diff).toContain("+x");
  expect([(await ok(ada, `/v1/entries/${id}/undo`, {})).status, has("made")]).toEqual(["done", false]);
  for (const [action, isThere] of [
    ["discard", false],
    ["accept", true],
  ]) {
    const planted = await ok(agent, "/v1/run", { command: "echo x > .envrc" });
    expect(await ok(agent, "/v1/held")).toMatchObject([{ id: planted.id, paths: [".envrc"] }]);
    expect(await fault(agent, "/v1/held?diff=true")).toEqual([403, "forbidden"]);
    await ok(ada, `/v1/held/${planted.id}/${action}`, {});
    expect(has(".envrc")).toBe(isThere);
  }
  const records = recordsOf(where);
  expect(records.filter(({ kind }) => kind === "review").map(({ approver }) => approver.by)).toEqual([
    "ada",
    "ada",
  ]);
  expect(records.find(({ request }) => request?.undo).request.invocation.argv.slice(-2)).toEqual([
    "--by",
    "ada",
  ]);
});

test("file operations", async () => {
  const on = (operation, body) => ok(agent, `/v1/files/${operation}`, body);
  await on("write", { path: "d/bytes", contentBase64: "/wA=" });
  await on("write", { path: "d/text", content: "one" });
  expect(await on("edit", { path: "d/text", oldText: "one", newText: "two" })).toMatchObject({
    replacements: 1,
  });
  expect(await on("read", { path: "d/bytes", encoding: "bytes" })).toMatchObject({ contentBase64: "/wA=" });
  expect((await on("list", { path: "d" })).entries).toHaveLength(2);
  expect((await on("search", { path: "d", pattern: "two" })).matches).toEqual([
    { path: "d/text", line: 1, text: "two" },
  ]);
  expect([(await on("remove", { path: "d", recursive: true })).status, has("d")]).toEqual(["done", false]);
  expect(await ok(agent, "/v1/check", { operation: "read", path: "x" })).toMatchObject({ decision: "allow" });
});

test("a tied token reaches only its owners, and their jobs and approvals", async () => {
  const job = await ok(teamA, "/v1/run", {
    owner: "a/1",
    argv: ["cat"],
    background: true,
    stdin: true,
    pty: true,
  });
  await ok(teamA, "/v1/run", { owner: "a/1", argv: ["touch", "tied"] });
  for (const owner of ["b", "a", undefined]) {
    expect(await fault(teamA, "/v1/run", { owner, argv: ["true"] })).toEqual([403, "forbidden"]);
    expect(await fault(teamA, "/v1/files/read", { owner, path: "x" })).toEqual([403, "forbidden"]);
  }
  for (const action of ["stop", "clear-caches"])
    expect(await fault(onlyB, `/v1/owners/${action}`, { owner: "a/1" })).toEqual([403, "forbidden"]);
  const bodies = {
    logs: undefined,
    follow: undefined,
    wait: {},
    kill: {},
    send: {},
    resize: { columns: 9, rows: 9 },
  };
  for (const [action, body] of Object.entries(bodies))
    expect(await fault(onlyB, `/v1/jobs/${job.id}/${action}`, body)).toEqual([404, "not-found"]);
  expect(await fault(onlyB, `/v1/entries/${job.id}/changes`)).toEqual([403, "forbidden"]);
  await ok(onlyB, "/v1/run", { argv: ["true"] });
  const seenBy = async (token) =>
    (await Promise.all(["jobs", "approvals", "owners"].map((name) => ok(token, `/v1/${name}`)))).map((all) =>
      all.map(({ owner }) => owner),
    );
  expect([await seenBy(onlyB), await seenBy(teamA)]).toEqual([
    [[], [], ["b"]],
    [["a/1"], ["a/1"], ["a/1"]],
  ]);

  const following = await fetch(`${service.url}/v1/jobs/${job.id}/follow`, {
    headers: { authorization: `Bearer ${teamA}` },
    // Before the first heartbeat.
    signal: AbortSignal.timeout(14_000),
  });
  await following.body.cancel();
  await ok(teamA, `/v1/jobs/${job.id}/resize`, bodies.resize);
  await ok(teamA, `/v1/jobs/${job.id}/send`, { input: "typed\n" });
  await waitFor(async () => (await ok(teamA, `/v1/jobs/${job.id}/logs?offset=0`)).text.includes("typed"));
  expect(await ok(teamA, `/v1/jobs/${job.id}/wait`, { timeoutMs: 0 })).toMatchObject({ status: "running" });
  expect(await ok(teamA, `/v1/jobs/${job.id}/kill`, {})).toMatchObject({ status: "killed" });
  expect((await ok(teamA, `/v1/jobs/${job.id}/follow`)).at(-1)).toEqual({ type: "end" });
  for (const [token, owner] of [
    [teamA, "a/1"],
    [onlyB, "b"],
  ])
    await ok(token, "/v1/owners/stop", { owner });
  await ok(teamA, "/v1/owners/clear-caches", { owner: "a/1" });
});

test("only the token that made a call can steer it", async () => {
  const command = `read line; stty size > size; sleep ${uniqueMarker()}`;
  const frames = ok(agent, "/v1/start", { command, pty: true }, { "call-id": "mine" });
  await waitFor(async () => (await fault(agent, "/v1/calls/mine/input", {}))[0] === 200);
  expect(await fault(ada, "/v1/calls/mine/cancel", {})).toEqual([404, "not-found"]);
  await ok(agent, "/v1/calls/mine/resize", { columns: 50, rows: 7 });
  await ok(agent, "/v1/calls/mine/input", { input: "\n" });
  await waitFor(() => has("size") && readFileSync(join(where.workspace, "size"), "utf8") === "7 50\n");
  await ok(agent, "/v1/calls/mine/close", { stream: "stderr" });
  await ok(agent, "/v1/calls/mine/cancel", {});
  expect((await frames).at(-1).result.status).toBe("killed");
});

test("a tied token hears only of its owners, until it is revoked", async () => {
  const token = makeToken(where, "listener", "agent", ["c"]);
  const frames = ok(token, "/v1/events", undefined, { "call-id": "events" });
  await waitFor(
    async () => (await fault(token, "/v1/calls/events/resize", { columns: 1, rows: 1 }))[0] === 200,
  );
  await ok(token, "/v1/calls/events/wait", {});
  for (const owner of ["d", "c"]) await ok(agent, "/v1/run", { owner, argv: ["wget"] });
  await tokenCli("revoke", "listener");
  await ok(agent, "/v1/run", { owner: "c", argv: ["wget"] });
  expect(await frames).toMatchObject([
    { type: "listening" },
    { name: "decision", event: { owner: "c" } },
    { name: "outcome", event: { owner: "c" } },
    { error: { code: "unauthorized" } },
  ]);
  expect(await fault(token, "/v1/token")).toEqual([401, "unauthorized"]);
});

test("`token create` prints a token that works, and stores only its hash", async () => {
  const secret = (await tokenCli("create", "--name", "Ada L.", "--role", "approver")).stdout.trim();
  expect(await ok(secret, "/v1/token")).toMatchObject({ name: "Ada L.", role: "approver", owners: [] });
  const folder = join(where.state, "tokens");
  expect(
    readdirSync(folder)
      .map((name) => name + readFileSync(join(folder, name)))
      .join(),
  ).not.toContain(secret.slice(-64));
  expect((await tokenCli("list")).stdout).toMatch(/team-a +agent .* a\/\*/);
  const wrong = [
    ["Ada L.", "agent"],
    ["a\u001b", "agent"],
    ["x", "root"],
    ["x", "approver", "--owner", "a"],
    ["x", "agent", "--owner", "*a"],
  ];
  for (const [name, ...role] of wrong)
    expect(await tokenCli("create", "--name", name, "--role", ...role), name).toMatchObject({
      exitCode: 125,
      stdout: "",
    });
  expect(await tokenCli("revoke", "nobody")).toMatchObject({ exitCode: 125 });
});

test("health, metrics, gc and doctor", async () => {
  for (const path of ["/healthz", "/readyz"])
    expect((await service.call("", path)).body).toEqual({ status: "ok" });
  const metrics = await (await fetch(`${service.url}/metrics`)).text();
  expect(metrics).toMatch(/^sallyport_results_total\{status="refused",code="policy-denied"\} [1-9]/m);
  expect(metrics).toMatch(/^sallyport_approvals_pending 1$/m);
  expect(metrics).not.toMatch(/team-a|a\/1|wget/);
  expect(await ok(ada, "/v1/gc", { dryRun: true })).toMatchObject({ dryRun: true });
  expect(await ok(ada, "/v1/doctor")).not.toEqual([]);
  where.write(policy, 'default = "allow"');
  expect(await service.call("", "/readyz")).toMatchObject({ status: 503, body: { cause: "policy-changed" } });
});

test("the tests above reached every route, and the journal replays", async () => {
  expect([...answered].sort()).toEqual(Object.keys(document.paths).sort());
  const replayed = await runProgram(where, [...cliArgv(where), "audit", "replay", "--state", where.state]);
  expect(replayed, replayed.stdout).toMatchObject({ exitCode: 0 });
});
