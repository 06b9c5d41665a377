import { realpathSync } from "node:fs";
import type { Store } from "../store/store.js";
import { usageError } from "./failure.js";
import type { CommonOptions } from "./options.js";

/** For subcommands that need no policy. They reach every workspace (`null`), unless one is named. */
export async function withStore<Value>(
  options: CommonOptions,
  use: (store: Store, workspace: string | null) => Promise<Value>,
): Promise<Value> {
  const [{ openStore }, { defaultStateFolder }] = await Promise.all([
    import("../store/store.js"),
    import("../store/folder.js"),
  ]);
  const workspace = options.workspace === undefined ? null : realWorkspace(options.workspace);
  const store = await openStore(options.state ?? defaultStateFolder());
  try {
    return await use(store, workspace);
  } finally {
    await store.database.close();
  }
}

function realWorkspace(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    throw usageError(`--workspace: there is no folder ${path}.`);
  }
}
