import { expect, test } from "vitest";
import { runScript, scratch } from "../../support/index.js";

const PRELUDE = `
const { whenReadable } = await import(dist + "spawn/linux/poll.js");
const { Descriptors } = await import(dist + "spawn/linux/descriptors.js");
const openPipe = () => new Descriptors().pipe();
const { writeSync } = await import("node:fs");
const pipe = openPipe();`;

test("a poll may be touched by an exit listener, after it was closed", async () => {
  const script = `${PRELUDE}
const poll = whenReadable(pipe.read, () => {});
poll.unref();
process.on("exit", () => { poll.unref(); print("survived"); });`;
  expect(await runScript(scratch(), script)).toMatchObject({ exitCode: 0, stdout: '"survived"\n' });
});

test("a callback's error is an uncaught exception, and spoils no later call", async () => {
  const script = `${PRELUDE}
process.on("uncaughtException", (error) => print([error.message, openPipe().read > 2]));
writeSync(pipe.write, "x");
whenReadable(pipe.read, () => { throw new Error("thrown"); });`;
  expect(await runScript(scratch(), script)).toMatchObject({ exitCode: 0, stdout: '["thrown",true]\n' });
});
