import { realpathSync } from "node:fs";
import type { JobControl } from "../runtime/jobs/control.js";
import type { Runtime } from "../runtime/runtime.js";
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

/** For subcommands that look after entries. They work even when the policy is broken. */
export function withRuntime<Value>(
  options: CommonOptions,
  use: (runtime: Runtime, workspace: string | null) => Promise<Value>,
): Promise<Value> {
  return withStore(options, async (store, workspace) => {
    const { openRuntime, closeRuntime } = await import("../runtime/runtime.js");
    const runtime = openRuntime(store);
    return use(runtime, workspace).finally(() => closeRuntime(runtime));
  });
}

export function withJobs<Value>(
  options: CommonOptions,
  use: (jobs: JobControl) => Promise<Value>,
): Promise<Value> {
  return withRuntime(options, async (runtime, workspace) => {
    const { JobControl } = await import("../runtime/jobs/control.js");
    return use(new JobControl(runtime, workspace));
  });
}

export function realWorkspace(path: string = "."): string {
  try {
    return realpathSync.native(path);
  } catch {
    throw usageError(`--workspace: there is no folder ${path}.`);
  }
}
