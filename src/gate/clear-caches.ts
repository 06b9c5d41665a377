import { SallyportError } from "../errors.js";
import { cacheOf } from "../machine/plan.js";
import type { GateContext } from "./context.js";
import { checkOwner } from "./request.js";

export async function clearCaches(
  { store, ledger, recovery, routes, policy, workspace }: GateContext,
  owner: string,
): Promise<void> {
  checkOwner(owner);
  await recovery.run();
  if ((await store.database.reading(() => ledger.occupants({ workspace, owner }))).length > 0) {
    throw new SallyportError(
      "invalid-request",
      "The owner is running a command, which may be using its caches.",
    );
  }
  const { backend, evidence } = routes.for(policy.current().policy, "sandbox");
  if ("obstacle" in evidence) throw new SallyportError("state-unusable", evidence.obstacle.cause);
  await backend?.clearCache(cacheOf(workspace, owner));
}
