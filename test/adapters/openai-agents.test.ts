import { sallyportShell } from "sallyport/openai-agents";
import { expect, test } from "vitest";
import { driver } from "./drivers/openai-agents.js";
import { ASKS, behavesAsAnAdapter, OPTIONS, openFor } from "./framework.js";

behavesAsAnAdapter(driver, "openai-agents.js");

test("carries a batch's approval through its cd, and still decides each command", async () => {
  const { gate, made, answers } = await openFor();
  const batch = driver.shell(ASKS, "mkdir sub; cd sub", ASKS, "curl --version", ASKS);
  const { paused } = await driver.send(gate, OPTIONS, [batch]);
  expect(await gate.approvals()).toHaveLength(3);
  const { outputs } = await driver.resume(gate, OPTIONS, paused, [true]);
  expect(outputs.map(({ outcome }) => outcome.exitCode)).toEqual([0, 0, 0, null, null]);
  expect([made(), made("sub"), await gate.approvals()]).toEqual([1, 1, []]);
  expect(answers()).toEqual(["granted", "granted", "denied"]);
});

test("voids the approval of a script that the batch rewrites", async () => {
  const { gate, write, has } = await openFor({ default: "ask", entry: { occupied: true } });
  write("task.sh", "true");
  const { paused } = await driver.send(gate, OPTIONS, [
    driver.shell("echo 'touch ran' > task.sh; cd .", "bash task.sh"),
  ]);
  const { outputs } = await driver.resume(gate, OPTIONS, paused, [true]);
  expect([outputs[1].stderr, has("ran")]).toEqual([expect.stringMatching(/^Refused/), false]);
});

test("approves nothing when the shell is run directly", async () => {
  const { gate, made, answers } = await openFor();
  await driver.send(gate, OPTIONS, [driver.shell(ASKS)]);
  const { output } = await sallyportShell(gate, OPTIONS).run({ commands: [ASKS] });
  expect([output[0].stderr, made(), answers()]).toEqual([expect.stringMatching(/^Refused/), 0, []]);
});

test("records the rejection of a job", async () => {
  const { gate, answers } = await openFor();
  const { paused } = await driver.send(gate, OPTIONS, [driver.job(ASKS)]);
  await driver.resume(gate, OPTIONS, paused, [false]);
  expect([answers(), await gate.approvals(), await gate.jobs()]).toEqual([["denied"], [], []]);
});

test("reports a timeout in the SDK's terms, and bounds a batch", async () => {
  const shell = sallyportShell((await openFor()).gate, OPTIONS);
  expect((await shell.run({ commands: ["sleep 60"], timeoutMs: 50 })).output[0].outcome).toEqual({
    type: "timeout",
  });
  expect((await shell.run({ commands: Array(65).fill("true") })).output).toMatchObject([
    { stderr: "Error: at most 64 commands a call." },
  ]);
});

test("starts nothing once its signal has aborted, and takes only a real signal", async () => {
  const { gate, has } = await openFor();
  const shell = sallyportShell(gate, { ...OPTIONS, signal: AbortSignal.abort() });
  const { output } = await shell.run({ commands: ["touch a", "touch b"] });
  expect([output[0].stderr, has("a"), has("b")]).toEqual([expect.stringMatching(/^Refused/), false, false]);
  expect(() => sallyportShell(gate, { ...OPTIONS, signal: true })).toThrow(/^signal:/);
});

test.each(["mkdir sub; cd sub; exec true", "mkdir sub; printf 'c%s sub' d > go; . ./go"])(
  "ends an approved batch after %j",
  async (command) => {
    const { gate, has } = await openFor({ default: "ask", entry: { occupied: true } });
    const { paused } = await driver.send(gate, OPTIONS, [driver.shell(command, "touch ran")]);
    const { outputs } = await driver.resume(gate, OPTIONS, paused, [true]);
    expect([outputs[1].stderr, has("ran")]).toEqual([expect.stringContaining("changed folder"), false]);
  },
);
