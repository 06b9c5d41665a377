import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { describe, expect, it } from "vitest";
import { runCli, waitFor } from "../../support/index.js";
import { openForJobs } from "./support.js";

const MIB = 1024 * 1024;

describe("a job's log", () => {
  it("is paged without splitting a character, even one that is half written", async () => {
    const { gate, job } = await openForJobs();
    const id = await job("cat", { stdin: true });
    const whole = "aé€😀😀€éa😀";
    await gate.send(id, Buffer.from(whole).subarray(0, 4));
    const early = await waitFor(() => gate.logs(id).then((page) => page.text && page));
    expect(early).toEqual({ text: "aé", offset: 0, nextOffset: 3, ended: false });
    await gate.send(id, Buffer.from(whole).subarray(4), { end: true });
    await gate.wait(id);
    for (let maxBytes = 4; maxBytes < 26; maxBytes++) {
      let text = "";
      for (let page = { nextOffset: 0, ended: false }; !page.ended; text += page.text)
        page = await gate.logs(id, { offset: page.nextOffset, maxBytes });
      expect(text).toBe(whole);
    }
    expect(await gate.logs(id, { offset: 999 })).toMatchObject({ text: "", ended: true });
  });

  it("keeps its last 16 MiB, at their true offsets", async () => {
    const { gate, job, state, where } = await openForJobs();
    // Lines of seven bytes, so that the cut at 8 MiB falls inside a character.
    const id = await job(`yes €€ | head -c ${21 * MIB}`);
    expect(await gate.wait(id)).toMatchObject({ exitCode: 0, truncated: true });
    const folder = join(state, "jobs", id);
    const sizes = readdirSync(folder).map(
      (name) => name.startsWith("log.") && statSync(join(folder, name)).size,
    );
    expect(sizes.reduce((sum, size) => sum + size, 0)).toBe(13 * MIB);
    const written = Buffer.alloc(21 * MIB, "€€\n");
    expect((await buffer(gate.follow(id))).equals(written.subarray(8 * MIB))).toBe(true);
    expect(await gate.logs(id, { maxBytes: 10 })).toEqual({
      text: "\n€€\n",
      offset: 8 * MIB + 2,
      nextOffset: 8 * MIB + 10,
      ended: false,
    });
    const { stdout, stderr } = await runCli(where, ["logs", id]);
    expect(stderr).toBe(`sallyport: The log no longer holds bytes 0 to ${8 * MIB}.\n`);
    expect(stdout === written.toString("utf8", 8 * MIB)).toBe(true);
  });

  it("is printed to an end while the job floods it", async () => {
    const { gate, job, where } = await openForJobs();
    const id = await job("yes");
    await waitFor(async () => (await gate.logs(id)).offset > 0);
    const { exitCode, stdout } = await runCli(where, ["logs", id]);
    expect([exitCode, stdout.length > 0, stdout.length < 17 * MIB]).toEqual([0, true, true]);
  });
});
