import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { LEFTOVER_IDLE_MS, LEFTOVER_LIMIT_MS, watchLeftovers } from "../../src/spawn/leftovers.js";
import { scriptValue } from "../support/index.js";
import { backends } from "./backends.js";

afterEach(() => void vi.useRealTimers());

test.each([
  ["idle", () => "same", LEFTOVER_IDLE_MS],
  ["working", () => String(performance.now()), LEFTOVER_LIMIT_MS],
  ["kept waiting", () => null, LEFTOVER_LIMIT_MS],
])("leftovers that are %s have their time, and no more", (_, look, timeMs) => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "performance"] });
  const end = vi.fn();
  watchLeftovers(look, end);
  vi.advanceTimersByTime(timeMs - 1);
  expect(end).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect([end.mock.calls.length, vi.getTimerCount()]).toEqual([1, 0]);
});

const SCRIPTS = {
  slow: "(for n in 1 2 3 4 5 6 7 8; do sleep 0.2; echo $n; done) &",
  blocked: "head -c 3000000 /dev/zero &",
  idle: "sleep 999 &",
  working:
    "(while kill -0 $$; do sleep 0.05; done; sleep 0.3; touch alone; for n in $(seq 250); do sleep 0.1; done) &",
};

for (const backend of backends.filter(({ name }) => !name.includes("instance"))) {
  describe.skipIf(backend.isSkipped)(`under ${backend.name}`, { timeout: 120_000 }, () => {
    test("leftovers may finish their work, and are ended when idle or on demand", async () => {
      const { where, opening, env } = await backend.setUp();
      for (const [name, script] of Object.entries(SCRIPTS)) where.write(`${name}.sh`, script);
      const source = `${opening}
        const rest = (ms) => new Promise((done) => setTimeout(done, ms));
        const start = (name) => gate.start({ ...request, argv: ["sh", name + ".sh"] });
        const [slow, blocked, idle, working] = await Promise.all(${JSON.stringify(Object.keys(SCRIPTS))}.map(start));
        while (!fs.existsSync("alone")) await rest(20);
        working.kill();
        await Promise.all([slow.result, idle.result]);
        let bytes = 0;
        for await (const chunk of blocked.stdout) bytes += chunk.length;
        const results = await Promise.all([slow, blocked, idle, working].map(({ result }) => result));
        await gate.close();
        print([bytes, results[0].stdout, ...results.map(({ exitCode, notices }) => [exitCode, ...notices.map(({ code }) => code)])]);`;
      const ended = [0, "leftovers-ended"];
      expect(await scriptValue(where, source, { env })).toEqual([
        3_000_000,
        "1\n2\n3\n4\n5\n6\n7\n8\n",
        [0],
        [0],
        ended,
        ended,
      ]);
    });

    if (backend.name.includes("container")) return;
    test("a terminal does not hang up on them, and Ctrl-C ends them", async () => {
      const { where, opening } = await backend.setUp();
      where.write("late.sh", "(sleep 0.3; echo late) & exit 3");
      // Until the session's leader has gone too, Ctrl-C is a signal for that.
      // Not by opening /dev/tty, which Landlock's supervisor goes on serving.
      const hasTerminal = "[ $(cut -d' ' -f7 /proc/self/stat) != 0 ]";
      where.write("working.sh", SCRIPTS.working.replace("kill -0", `${hasTerminal} || kill -0`));
      const source = `${opening}
        const start = (name) => gate.start({ ...request, argv: ["sh", name], pty: true });
        const [late, working] = await Promise.all([start("late.sh"), start("working.sh")]);
        const typing = setInterval(() => fs.existsSync("alone") && working.stdin.write("\\x03"), 50);
        print(await Promise.all([late.result, working.result]));
        clearInterval(typing);
        await gate.close();`;
      expect(await scriptValue(where, source)).toMatchObject([
        { exitCode: 3, stdout: "late\r\n", notices: [] },
        { status: "exited", exitCode: 0, notices: [{ code: "leftovers-ended" }] },
      ]);
      // Otherwise no Ctrl-C was typed, and the leftovers' time limit ended them.
      expect(existsSync(join(where.workspace, "alone"))).toBe(true);
    });
  });
}
