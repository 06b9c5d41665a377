import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parsePolicyObject } from "../../src/policy/parse.js";
import { recordsIn } from "../gate/open.js";
import { brokerUser, lacksUids, operators, startBroker } from "../support/broker.js";
import { runCli } from "../support/index.js";
import { gateAt, HOST_RULE, ID, placeWith } from "./kit.js";

const WAIVED = `default = "allow"\n[entry]\noccupied = true\n[host]\nunconfined = true\n${HOST_RULE}`;

describe.skipIf(lacksUids).each(operators)(
  "a mapped owner, with $name as operator (needs root)",
  (operator) => {
    test("never runs locally once [broker] is gone, until it is reset", async () => {
      const where = placeWith(operator, WAIVED + (await startBroker()).toml);
      const cli = (name, ...words) => runCli(where, [name, "--policy", where.policy, ...words]);
      const call = gateAt(where);
      const brokered = await call("run", { ...ID, owner: "idle" });
      expect(brokered.stdout).toBe(`${brokerUser.uid}\n`);
      expect(brokered).not.toHaveProperty("waived");
      await call("run", { owner: "busy", argv: ["sleep", "60"], background: true });

      where.write(where.policy, WAIVED);
      expect(await cli("trust", "--yes")).toMatchObject({ exitCode: 0 });
      const argv = ["touch", "ran"];
      for (const [owner, target, code] of [
        ["idle", "sandbox", "backend-unavailable"],
        ["idle", "host", "host-native-unqualified"],
        ["busy", "sandbox", "occupied-unqualified"],
        ["busy", "host", "host-native-unqualified"],
      ]) {
        for (const background of [false, true]) {
          expect(await call("run", { owner, target, argv, background })).toMatchObject({
            code,
            remedy: expect.stringContaining("owners --reset"),
          });
        }
      }
      expect(existsSync(join(where.workspace, "ran"))).toBe(false);
      expect(await call("run", { ...ID, owner: "other" })).toMatchObject({ waived: true });

      expect((await cli("owners", "--reset", "busy")).stderr).toContain("Stop it first");
      expect((await cli("owners", "--reset", "other")).stderr).toContain("no mapped owner");
      expect(await cli("owners", "--reset", "idle")).toMatchObject({ exitCode: 0 });
      expect(await call("run", { ...ID, owner: "idle" })).toMatchObject({
        stdout: `${operator.uid}\n`,
        waived: true,
      });
      expect(recordsIn(where.state).filter(({ kind }) => kind === "reset")).toMatchObject([
        { owner: "idle" },
      ]);
      await call("stop", "busy");
      expect(await cli("owners", "--reset", "busy")).toMatchObject({ exitCode: 0 });
    });
  },
);

test.each([
  [{ uid: 1 }, "socket"],
  ...["", "relative", "/a\0b", `/${"x".repeat(107)}`, 1].map((socket) => [{ socket, uid: 1 }, "socket"]),
  ...[undefined, -1, 1.5, "1", 2 ** 32].map((uid) => [{ socket: "/s", uid }, "uid"]),
])("[broker] refuses %j", (broker, key) => {
  expect(() => parsePolicyObject({ broker })).toThrow(`broker.${key}`);
});
