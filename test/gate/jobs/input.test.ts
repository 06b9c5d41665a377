import { describe, expect, it } from "vitest";
import { sleepersWith, uniqueMarker, waitFor } from "../../support/index.js";
import { open } from "../open.js";
import { filesHolding, keeperOf, openForJobs } from "./support.js";

const SECRET = "hunter2hunter2";

describe("a job's stdin", () => {
  it("takes nothing unless the plan left it open", async () => {
    const { gate, job, records } = await openForJobs();
    const id = await job("cat; sleep 120", { stdin: "given" });
    await expect(gate.send(id, "more")).rejects.toThrow("was not started with its stdin open");
    await waitFor(async () => (await gate.logs(id)).text === "given");
    expect(records().filter(({ kind }) => kind === "input")).toEqual([]);
  });

  it("is recorded with credentials redacted, and only under the job's own policy", async () => {
    const { gate, job, records, where } = await openForJobs();
    const id = await job("bash", { owner: "a", stdin: true });
    const other = (await open({ default: "deny" }, where)).gate;
    await expect(other.send(id, "echo other\n")).rejects.toThrow("not in force");
    await gate.send(id, `PASSWORD=${SECRET}\n`);
    await gate.send(id, "printf %s $PASSWORD | wc -c\n", { end: true });
    await expect(gate.send(id, "late")).rejects.toMatchObject({ code: "invalid-request" });
    expect(await gate.wait(id)).toMatchObject({ exitCode: 0, stdout: "14\n" });
    expect(records().filter(({ kind }) => kind === "input")).toMatchObject([
      { id, owner: "a", text: expect.stringMatching(/^PASSWORD=%redacted:\w+%\n$/), end: false },
      { id, text: "printf %s $PASSWORD | wc -c\n", end: true },
    ]);
  });

  it("is bounded while unread, and leaves the disk once a killed keeper is found", async () => {
    const { gate, job, state } = await openForJobs();
    const marker = uniqueMarker();
    const id = await job(`echo began; sleep ${marker}`, { stdin: true });
    await waitFor(async () => sleepersWith(marker).length && (await gate.logs(id)).text);
    const keeper = keeperOf(marker);
    process.kill(keeper, "SIGSTOP");
    try {
      for (let sent = 0; sent < 64; sent++) await gate.send(id, `PASSWORD=${SECRET}\n`);
      await expect(gate.send(id, "x")).rejects.toThrow("has not read its last 64 inputs");
      expect(filesHolding(state, SECRET)).toHaveLength(64);
    } finally {
      process.kill(keeper, "SIGKILL");
    }
    expect(await gate.wait(id)).toMatchObject({ status: "uncertain", code: "abandoned", truncated: true });
    expect(filesHolding(state, SECRET)).toEqual([]);
    expect((await gate.logs(id)).text).toBe("began\n");
    await waitFor(() => sleepersWith(marker).length === 0);
  });
});
