import { setTimeout as sleep } from "node:timers/promises";
import type { GateContext } from "../../gate/context.js";
import type { RequestContext } from "../../gate/observe.js";
import type { OwnerKey } from "../../store/owners.js";
import type { Cancellation } from "../cancellation.js";
import { reasonToRetire } from "./condition.js";
import { retire } from "./retire.js";

const PATIENCE_MS: number = 20_000;
const STARTING_POLL_MS: number = 5;

/**
 * Runs `decide` under the lock, once the owner's instance is neither being made nor due to be retired.
 * When patience runs out it runs all the same, and the machine refuses what it then finds.
 */
export async function whenOwnerIsReady(
  site: GateContext,
  hearing: RequestContext,
  cancellation: Cancellation,
  decide: () => void,
): Promise<void> {
  const { database } = site.store;
  const { workspace, owner } = hearing.party;
  if (owner === null || hearing.request.target === "host") {
    hearing.seek(null);
    return database.locked("FULL", decide);
  }
  const key: OwnerKey = { workspace, owner };
  const deadlineMs = performance.now() + PATIENCE_MS;
  for (;;) {
    hearing.seek((await database.reading(() => site.ledger.instanceOf(key)))?.kept?.id ?? null);
    const hindrance = await database.locked("FULL", () => {
      const mayWait = !cancellation.requested && performance.now() < deadlineMs;
      return (mayWait && hindranceOf(site, key, hearing.pinnedDigest)) || decide();
    });
    if (!hindrance) return;
    if (hindrance === "starting") await sleep(STARTING_POLL_MS);
    else
      await retire(site, key, (instance, entries) => reasonToRetire(instance, entries, hearing.pinnedDigest));
    await site.recovery.run();
  }
}

function hindranceOf(
  { ledger }: GateContext,
  key: OwnerKey,
  policyDigest: string | null,
): "due" | "starting" | null {
  const instance = ledger.instanceOf(key);
  if (instance === null) return null;
  if (reasonToRetire(instance, ledger.occupants(key).length, policyDigest) !== null) return "due";
  return instance.kept?.holder === null ? "starting" : null;
}
