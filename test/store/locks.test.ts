import { readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readPolicySource } from "../../src/store/policy-source.js";
import { TrackedFiles } from "../../src/view/tracked-files.js";
import { open } from "../gate/open.js";

const ASK_ON_HOST = {
  default: "ask",
  host: { unconfined: true },
  rule: [{ decision: "ask", target: "host", command: ["cat"] }],
};

function isLockedHere(file) {
  const lock = new RegExp(`POSIX .* ${process.pid} \\S+:${statSync(file).ino} `);
  return lock.test(readFileSync("/proc/locks", "utf8"));
}

describe.each(["state.db", "state.db-shm"])("SQLite's lock on %s", (name) => {
  test("outlasts every reading of a path that leads there", async () => {
    const { gate, state, workspace } = await open(ASK_ON_HOST);
    const [file, link] = [join(state, name), join(workspace, "link")];
    symlinkSync(file, link);

    const asked = await gate.run({ target: "host", argv: ["cat", link] });
    expect([asked.code, isLockedHere(file)]).toEqual(["approval-required", true]);
    expect(() => readPolicySource(link)).toThrow("named like Sallyport's database");
    expect(new TrackedFiles().text(file)).toBe("");
    expect(isLockedHere(file)).toBe(true);

    readFileSync(link);
    expect(isLockedHere(file)).toBe(false);
  });
});
