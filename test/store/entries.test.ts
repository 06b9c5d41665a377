import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/store/store.js";
import { scratch } from "../support/index.js";

test("an entry goes to its keeper or is withheld from it, never both", async () => {
  const { state, workspace } = scratch();
  const { database, entries } = await openStore(state);
  onTestFinished(() => database.close());
  const job = { workspace, owner: "a", lease: "caller", inInstance: true, background: true, waived: false };
  await database.locked("NORMAL", () => {
    for (const id of ["late", "prompt"]) entries.add({ ...job, id });
    expect([entries.withhold("late", "caller"), entries.transfer("late", "caller", "keeper")]).toEqual([
      true,
      false,
    ]);
    expect([entries.transfer("prompt", "caller", "keeper"), entries.withhold("prompt", "caller")]).toEqual([
      true,
      false,
    ]);
  });
});
