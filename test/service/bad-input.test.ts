import { once } from "node:events";
import { connect } from "node:net";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import {
  lastingScratch,
  processesWith,
  runCli,
  scratch,
  sleepersWith,
  uniqueMarker,
  waitFor,
} from "../support/index.js";
import { certificate, lastingService, makeToken, recordsOf } from "./support.js";

const where = lastingScratch();
const token = makeToken(where, "agent");
const POST = `POST /v1/run HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${token}\r\n`;
let [service, slowHeaders, slowBody] = [];

/** Sends text, and leaves the connection open. `answer` is all that came, once that ends in a JSON line. */
function raw(text) {
  const socket = connect(Number(new URL(service.url).port), "127.0.0.1").on("error", () => {});
  let heard = "";
  socket.on("data", (chunk) => {
    heard += chunk;
  });
  socket.write(text);
  return { socket, answer: () => waitFor(() => /\}(\r?\n)*$/.test(heard) && heard, 50_000) };
}

beforeAll(async () => {
  service = await lastingService(where);
  // Their limits run out while the other tests work.
  [slowHeaders, slowBody] = [raw(POST), raw(`${POST}Content-Length: 100\r\n\r\n{"argv"`)];
});
afterAll(async () => {
  await service.stop();
  where.remove();
});

test.each([
  ["not JSON", "{", /not JSON/],
  ["not UTF-8", Buffer.from('{"command": "rm \xff"}', "latin1"), /not JSON in UTF-8/],
  ["an array", "[]", /expected object/],
  ["a misspelt field", { argv: ["true"], timeout: 5 }, /"timeout"/],
  ["a wrong type", { argv: "true" }, /^argv: /],
  ["out of bounds", { argv: ["true"], timeoutMs: 0 }, /^timeoutMs: expected a whole number from 1/],
  ["asking for more output than JSON holds", { argv: ["true"], maxOutputBytes: 1e8 }, /^maxOutputBytes: /],
  ["broken base64", { argv: ["cat"], stdinBase64: "a b" }, /^stdinBase64: expected base64/],
  ["two inputs", { argv: ["cat"], stdin: "", stdinBase64: "" }, /either stdin or/],
  ["deeply nested", `{"env":${"[".repeat(1e5)}${"]".repeat(1e5)}}`, /^env: /],
  ["a terminal's escapes", { "\u001b[2J": 1 }, /^[ -~]+$/],
])("a body that is %s gets 400 and the cause", async (_name, body, message) => {
  const error = { code: "invalid-request", message: expect.stringMatching(message) };
  expect(await service.call(token, "/v1/run", body)).toMatchObject({ status: 400, body: { error } });
});

test("a body with a byte order mark is read, and a file request's fault is named", async () => {
  expect((await service.call(token, "/v1/check", '\ufeff{"argv": ["true"]}\r\n')).body.decision).toBe(
    "allow",
  );
  expect((await service.call(token, "/v1/check", { operation: "read", path: 1 })).body.error.message).toMatch(
    /^path: /,
  );
});

test("an oversized body gets 413, announced or not, and a stranger's is not read", async () => {
  expect(await raw(`${POST}Content-Length: 40000000\r\n\r\n`).answer()).toMatch(/^HTTP\/1.1 413.*too-large/s);
  const chunked = raw(
    `${POST}Transfer-Encoding: chunked\r\n\r\n${(4e7).toString(16)}\r\n${" ".repeat(3.4e7)}`,
  );
  expect(await chunked.answer()).toMatch(/^HTTP\/1.1 413/);
  expect(await raw(`${POST.replace(token, "x")}Content-Length: 9\r\n\r\n`).answer()).toMatch(
    /^HTTP\/1.1 401/,
  );
  expect(await raw("\u0016\u0003\u0001 not HTTP\r\n\r\n").answer()).toMatch(/^HTTP\/1.1 400/);
});

test("a web page is refused, even with a token, and gets no leave to read", async () => {
  const before = recordsOf(where).length;
  const body = 'Content-Length: 17\r\n\r\n{"argv":["true"]}';
  for (const request of [
    `${POST}Origin: https://example.org\r\n${body}`,
    `${POST}Origin: null\r\n${body}`,
    `${POST}Sec-Fetch-Site: cross-site\r\n${body}`,
    "OPTIONS /v1/run HTTP/1.1\r\nHost: localhost\r\nOrigin: https://example.org\r\n\r\n",
    "GET /metrics HTTP/1.1\r\nHost: rebound.example.org\r\n\r\n",
  ])
    expect(await raw(request).answer()).toMatch(/^HTTP\/1.1 403(?!.*access-control)/is);
  expect(recordsOf(where)).toHaveLength(before);
  expect(await raw(POST + body).answer()).toContain('"exited"');
});

test.each(["run", "start"])(
  "a client that leaves %s ends its command, which is recorded once",
  async (route) => {
    const marker = uniqueMarker();
    const body = JSON.stringify({ command: `yes & sleep ${marker}` });
    const { socket } = raw(`${POST.replace("run", route)}Content-Length: ${body.length}\r\n\r\n${body}`);
    socket.pause();
    await waitFor(() => sleepersWith(marker).length > 0);
    socket.destroy();
    const { id } = recordsOf(where).findLast(({ kind }) => kind === "decision");
    const outcomes = () => recordsOf(where).filter((record) => record.id === id && record.kind === "outcome");
    await waitFor(() => outcomes().length > 0);
    expect([outcomes(), processesWith(marker)]).toMatchObject([[{ status: "killed" }], []]);
  },
);

test("a connection beyond 1,024 gets 503, and the service recovers", async () => {
  const crowd = [];
  onTestFinished(() => crowd.map((socket) => socket.destroy()));
  while (crowd.length < 1024) {
    crowd.push(
      ...Array.from({ length: 128 }, () => raw("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").socket),
    );
    await Promise.all(crowd.slice(-128).map((socket) => once(socket, "data")));
  }
  const request = `${POST}Content-Length: 17\r\n\r\n{"argv":["true"]}`;
  // An earlier test's connection may close meanwhile, and a try then takes its place.
  const tried = async () => {
    const before = recordsOf(where).length;
    return [await raw(request).answer(), recordsOf(where).length - before];
  };
  await expect.poll(tried).toEqual([expect.stringMatching(/^HTTP\/1.1 503.*1024 connections/s), 0]);
  const get = (path) => () => raw(`GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`).answer();
  await expect.poll(get("/healthz")).toMatch(/^HTTP\/1.1 200.*connection: close/s);
  for (const socket of crowd) socket.destroy();
  await expect.poll(get("/readyz")).toMatch(/^HTTP\/1.1 200/);
});

test("it does not start with options that are unsafe or wrong", async () => {
  const own = scratch();
  const { cert, key } = certificate(own);
  for (const [args, cause] of [
    [["0.0.0.0:0"], "in the clear"],
    [["[::]:0"], "in the clear"],
    [["7411"], "HOST:PORT"],
    [["127.0.0.1:0", "--tls-cert", cert], "both"],
    [["127.0.0.1:0", "--tls-cert", key, "--tls-key", cert], "a certificate and its key"],
    [[new URL(service.url).host], "in use"],
    [[`unix:${cert}`], "not a socket"],
    [["127.0.0.1:0", "--tokens", "tokens"], "commands can write"],
    [["127.0.0.1:0", "--trust", "--policy", own.write("p.toml", "")], "workspace"],
  ])
    expect(await runCli(own, ["serve", "--listen", ...args]), cause).toMatchObject({
      exitCode: 125,
      stderr: expect.stringContaining(cause),
    });
});

test("slow headers and a slow body get 408", async () => {
  for (const slow of [slowHeaders, slowBody])
    expect(await slow.answer()).toMatch(/^HTTP\/1.1 408.*too-slow/s);
  expect(service.stderr()).not.toContain("internal-error");
});
