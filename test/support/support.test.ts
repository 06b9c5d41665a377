import { describe, expect, it } from "vitest";
import {
  identities,
  processesWith,
  runProgram,
  scratch,
  sleepersWith,
  uniqueMarker,
  waitFor,
} from "./index.js";

describe.each(identities)("the test support, as $name", (identity) => {
  it("runs a program as the identity, in folders that it can write", async () => {
    const where = scratch(identity);
    where.write("deep/file", "");
    const script = 'id -u && touch deep/file deep/new "$HOME/new" ../outside/new';
    expect(await runProgram(where, ["sh", "-c", script])).toMatchObject({
      exitCode: 0,
      stdout: `${identity.uid}\n`,
    });
  });

  it("finds a marked process only while it lives", async () => {
    const marker = uniqueMarker();
    const running = runProgram(scratch(identity), ["sleep", marker]);
    await waitFor(() => sleepersWith(marker).length);
    expect(processesWith(marker)).toEqual([running.child.pid]);
    running.child.kill();
    await running;
    expect(processesWith(marker)).toEqual([]);
  });
});
