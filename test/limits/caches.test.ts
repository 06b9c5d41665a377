import { expect, test } from "vitest";
import { occupy, open } from "../gate/open.js";
import { lacksUids, sharedScratch, startBroker } from "../support/broker.js";
import { currentUser, runCli, scratch, unprivileged } from "../support/index.js";

test("npm fills an owner's cache, which outlives the gate and is no other owner's", async () => {
  const first = await open();
  first.write("package/package.json", '{"name":"cached-thing","version":"1.0.0"}');
  const command = "tar czf thing.tgz package && npm cache add --offline --no-update-notifier ./thing.tgz";
  expect(await first.gate.run({ owner: "a", command })).toMatchObject({ exitCode: 0 });
  await first.gate.stop("a");
  await first.gate.close();

  const { gate } = await open(undefined, first.where);
  const listed = await gate.run({
    owner: "a",
    argv: ["npm", "cache", "ls", "--offline", "--no-update-notifier"],
  });
  expect(listed.stdout).toContain("thing.tgz");
  const look = 'ls -A /sallyport/cache; echo "$PIP_CACHE_DIR $CARGO_HOME"';
  expect((await gate.run({ owner: "b", command: look })).stdout).toBe(
    "/sallyport/cache/pip /sallyport/cache/cargo\n",
  );
});

test("clear-caches removes one owner's, even closed folders", async () => {
  const where = scratch(unprivileged);
  const run = (owner, text) => runCli(where, ["run", "--owner", owner, "-c", `cd /sallyport/cache; ${text}`]);
  for (const owner of ["a", "b"]) await run(owner, "mkdir -p npm/x; chmod 0 npm .");
  expect(await runCli(where, ["clear-caches", "a"])).toMatchObject({ exitCode: 0 });
  expect(await run("a", "ls")).toMatchObject({ exitCode: 0, stdout: "" });
  expect(await run("b", "ls")).toMatchObject({ exitCode: 0, stdout: "npm\n" });
});

test("caches in use are not cleared", async () => {
  const { gate } = await open();
  const { release } = await occupy(gate, "a");
  await expect(gate.clearCaches("a")).rejects.toThrow("is running a command");
  await release();
});

test("a one-off owner has none, and a policy can turn them off", async () => {
  const request = { argv: ["test", "-e", "/sallyport/cache"] };
  expect(await (await open()).gate.run(request)).toMatchObject({ exitCode: 1 });
  const { gate } = await open({ default: "allow", sandbox: { caches: false } });
  expect(await gate.run({ ...request, owner: "a" })).toMatchObject({ exitCode: 1 });
});

test.skipIf(lacksUids)("a broker keeps and clears them", async () => {
  const { address } = await startBroker();
  const { gate } = await open({ default: "allow", broker: address }, sharedScratch(currentUser));
  const run = async (command) => (await gate.run({ owner: "a", command })).stdout;
  await run("touch /sallyport/cache/kept");
  expect(await run("ls /sallyport/cache")).toBe("kept\n");
  await gate.clearCaches("a");
  expect(await run("ls /sallyport/cache; echo end")).toBe("end\n");
});
