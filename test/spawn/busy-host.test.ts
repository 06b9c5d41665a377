// A host whose event loop is blocked reads a timer or an abort before the exit that came first.
import { describe, expect, test } from "vitest";
import { scriptValue, uniqueMarker } from "../support/index.js";
import { backends } from "./backends.js";

const LIMIT_MS = 2000;

/** `blockUntil` gives the event loop no turn. `hasEnded` holds once the command has run, and has gone. */
const BLOCKING = `
  const blockUntil = (holds) => {
    for (const giveUp = Date.now() + 40000; !holds(); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20))
      if (Date.now() > giveUp) throw new Error("This never held: " + holds);
  };
  const argvOf = (pid) => { try { return fs.readFileSync("/proc/" + pid + "/cmdline", "utf8"); } catch { return ""; } };
  const isCommand = (pid) => /^[^\\0]*sh\\0/.test(argvOf(pid)) && argvOf(pid).includes(process.env.MARKER);
  const hasEnded = (name) => fs.existsSync(name) && !fs.readdirSync("/proc").some(isCommand);
  const start = (script, name, more) =>
    gate.start({ ...request, owner: "a", argv: ["sh", script, name, process.env.MARKER], ...more });`;

for (const backend of backends) {
  describe.skipIf(backend.isSkipped)(`under ${backend.name}`, { timeout: 120_000 }, () => {
    async function run(body) {
      const { where, opening, env } = await backend.setUp();
      where.write("ends.sh", 'echo done; touch "$1"');
      where.write("leaves.sh", 'sleep 100 & touch "$1"; exit 137');
      where.write("traps.sh", 'trap "exit 0" TERM; touch "$1"; while :; do sleep 0.1; done');
      const source = `${opening}${BLOCKING}
        const results = [];
        ${body}
        await gate.stop("a");
        await gate.close();
        print(results);`;
      return scriptValue(where, source, { env: { ...env, MARKER: uniqueMarker() } });
    }

    test("a command that ended by itself has exited, whatever is read first", async () => {
      const results = await run(`
        const abort = new AbortController();
        for (const [script, name, more, interrupt] of [
          ["ends.sh", "limit", { timeoutMs: ${LIMIT_MS} }, (_, due) => blockUntil(() => Date.now() > due)],
          ["ends.sh", "abort", { signal: abort.signal }, () => abort.abort()],
          ["ends.sh", "kill", {}, (handle) => handle.kill()],
          ["ends.sh", "stop", {}, () => gate.stop("a")],
          ["leaves.sh", "leftover", {}, (handle) => handle.kill()],
        ]) {
          const handle = await start(script, name, more);
          const due = Date.now() + ${LIMIT_MS} + 50;
          blockUntil(() => hasEnded(name));
          await interrupt(handle, due);
          results.push(await handle.result);
        }`);
      const exited = { status: "exited", exitCode: 0, stdout: "done\n" };
      const left = { status: "exited", exitCode: 137, notices: [{ code: "leftovers-ended" }] };
      expect(results).toMatchObject([exited, exited, exited, exited, left]);
    });

    test("control: a command that our signal reached is killed, even if it then exits with 0", async () => {
      const results = await run(`
        for (const [name, more] of [["kill", {}], ["limit", { timeoutMs: ${LIMIT_MS} }]]) {
          const handle = await start("traps.sh", name, more);
          blockUntil(() => fs.existsSync(name));
          if (name === "kill") handle.kill();
          results.push(await handle.result);
        }`);
      expect(results).toMatchObject(["killed", "timed-out"].map((status) => ({ status, exitCode: 0 })));
    });
  });
}
