import type { Runtime } from "../runtime/runtime.js";
import type { Located } from "../workspace/locate.js";
import { realWorkspace } from "./with-store.js";

/** An id is sought in every workspace, unless one is `named`. "last" means the current folder's. */
export async function findCheckpoint(
  runtime: Runtime,
  given: string,
  named: string | null,
): Promise<Located> {
  const { locate, locateLast } = await import("../workspace/locate.js");
  const state = runtime.store.folder;
  return given === "last" ? locateLast(state, named ?? realWorkspace()) : locate(state, given, named);
}
