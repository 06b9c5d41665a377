import { expect, onTestFinished, test } from "vitest";
import { cliArgv, runProgram } from "../support/index.js";
import { PASSWORD, startPostgres } from "../support/postgres.js";
import { recordsOf, served } from "./support.js";

test("the service starts and runs commands while its database is away, and ships all once it is back", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.remove);
  await postgres.stop();
  const args = ["--ship-to", postgres.url(), "--gate", "one"];
  const { where, url, agent, call, stop, stderr } = await served({ args });
  const metric = async (name) =>
    Number(new RegExp(`^sallyport_${name} (.+)`, "m").exec(await (await fetch(`${url}/metrics`)).text())[1]);
  const run = async () => (await call(agent, "/v1/run", { argv: ["true"] })).body.status;

  expect([await run(), (await call("", "/readyz")).status]).toEqual(["exited", 200]);
  await expect.poll(() => metric("shipping_failures")).toBeGreaterThan(0);
  expect(await metric("unshipped_records")).toBe(recordsOf(where).length);
  await postgres.start();
  await expect.poll(() => metric("unshipped_records"), { timeout: 45_000 }).toBe(0);
  // This one is left to the shutdown.
  expect([await run(), await stop("SIGTERM")]).toEqual(["exited", 0]);

  const audit = (...words) =>
    runProgram(where, [...cliArgv(where), "audit", ...words, "--from", postgres.url()]);
  const shipped = (await audit("log", "--json")).stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(shipped).toMatchObject(recordsOf(where).map(({ kind }) => ({ gate: "one", kind })));
  expect(await audit("verify")).toMatchObject({ exitCode: 0 });
  expect(stderr()).not.toContain(PASSWORD);
});
